// TVM 0.19's runtime for the CPU, without RPC, as one unit, and a model on its graph executor.
#define DMLC_USE_LOGGING_LIBRARY <tvm/runtime/logging.h>
#define TVM_USE_LIBBACKTRACE 0

#include <src/runtime/c_runtime_api.cc>
#include <src/runtime/container.cc>
#include <src/runtime/cpu_device_api.cc>
#include <src/runtime/dso_library.cc>
#include <src/runtime/file_utils.cc>
#include <src/runtime/graph_executor/graph_executor.cc>
#include <src/runtime/graph_executor/graph_executor_factory.cc>
#include <src/runtime/library_module.cc>
#include <src/runtime/logging.cc>
#include <src/runtime/memory/memory_manager.cc>
#include <src/runtime/module.cc>
#include <src/runtime/ndarray.cc>
#include <src/runtime/object.cc>
#include <src/runtime/registry.cc>
#include <src/runtime/thread_pool.cc>
#include <src/runtime/threading_backend.cc>
#include <src/runtime/workspace_pool.cc>

#include "executor.h"

namespace edgelab {
namespace {

namespace runtime = tvm::runtime;

// The graph owns its tensors for as long as it lives.
class GraphExecutor : public Executor {
 public:
  GraphExecutor(const std::string& library, const std::vector<Input>& wanted)
      : library_(runtime::Module::LoadFromFile(library)) {
    graph_ = library_.GetFunction("default")(kCpu).operator runtime::Module();
    for (const Input& input : wanted) inputs.push_back(Tensor(graph_.GetFunction("get_input")(input.name)));
  }

  void Run() override {
    graph_.GetFunction("run")();
    const int count = graph_.GetFunction("get_num_outputs")();
    for (int index = 0; index < count; ++index) outputs.push_back(Tensor(graph_.GetFunction("get_output")(index)));
  }

 private:
  static const DLTensor* Tensor(runtime::NDArray array) {
    if (!array.defined()) throw std::runtime_error("The compiled model has dropped an input that it never uses.");
    return array.operator->();
  }

  runtime::Module library_;
  runtime::Module graph_;
};

}  // namespace

std::unique_ptr<Executor> LoadExecutor(const std::string& library, const std::vector<Input>& inputs) {
  return std::make_unique<GraphExecutor>(library, inputs);
}

int UseThreads(int count) {
  (*runtime::Registry::Get("runtime.config_threadpool"))(kBigCoresFirst, count);
  return runtime::threading::NumThreads();
}

}  // namespace edgelab
