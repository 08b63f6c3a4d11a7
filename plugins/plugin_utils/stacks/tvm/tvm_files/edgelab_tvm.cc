#include "edgelab_tvm.h"

#include <fstream>
#include <stdexcept>

#include "executor.h"

struct EdgelabTvmModel {
  std::unique_ptr<edgelab::Executor> executor;
};

namespace {

thread_local std::string last_error;

// The caller has another C++ library, or none, so no exception may reach it.
template <typename Result, typename Action>
Result Guarded(Result failure, Action action) {
  try {
    return action();
  } catch (const std::exception& error) {
    last_error = error.what();
    return failure;
  }
}

// Each line holds a type, a rank, the sizes and a name.
std::vector<edgelab::Input> ReadInputs(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error(path + " cannot be read.");
  std::vector<edgelab::Input> inputs;
  edgelab::Input input;
  for (size_t rank; file >> input.dtype >> rank;) {
    input.shape.resize(rank);
    for (int64_t& size : input.shape) file >> size;
    std::getline(file.ignore(), input.name);
    inputs.push_back(input);
  }
  return inputs;
}

const DLTensor* TensorAt(const std::vector<const DLTensor*>& tensors, int index, const std::string& kind) {
  if (static_cast<size_t>(index) < tensors.size()) return tensors[index];
  last_error = "The model has no " + kind + " " + std::to_string(index) + ".";
  return nullptr;
}

}  // namespace

EdgelabTvmModel* edgelab_tvm_load(const char* folder) {
  return Guarded<EdgelabTvmModel*>(nullptr, [path = std::string(folder)] {
    return new EdgelabTvmModel{edgelab::LoadExecutor(path + "/model.so", ReadInputs(path + "/inputs.txt"))};
  });
}

void edgelab_tvm_free(EdgelabTvmModel* model) { delete model; }

const DLTensor* edgelab_tvm_input(EdgelabTvmModel* model, int index) {
  return TensorAt(model->executor->inputs, index, "input");
}

int edgelab_tvm_run(EdgelabTvmModel* model) {
  return Guarded(-1, [model] {
    model->executor->outputs.clear();
    model->executor->Run();
    return static_cast<int>(model->executor->outputs.size());
  });
}

const DLTensor* edgelab_tvm_output(EdgelabTvmModel* model, int index) {
  return TensorAt(model->executor->outputs, index, "output");
}

int edgelab_tvm_use_threads(int count) {
  return Guarded(-1, [count] {
    if (count < 0) throw std::invalid_argument("The number of threads is negative.");
    return edgelab::UseThreads(count);
  });
}

const char* edgelab_tvm_error() { return last_error.c_str(); }
