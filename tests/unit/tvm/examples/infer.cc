// infer MODEL_DIRECTORY INPUT_FILE: prints the first output of a model that has float inputs and outputs.
#include <edgelab_tvm.h>

#include <cstdio>
#include <stdexcept>

static size_t CountValues(const DLTensor* tensor) {
  size_t count = 1;
  for (int axis = 0; axis < tensor->ndim; ++axis) count *= tensor->shape[axis];
  return count;
}

int main(int, char** arguments) {
  // Thrown, to show that the program's C++ library works beside the runtime's.
  try {
    EdgelabTvmModel* model = edgelab_tvm_load(arguments[1]);
    if (!model) throw std::runtime_error(edgelab_tvm_error());
    const DLTensor* input = edgelab_tvm_input(model, 0);
    std::fread(input->data, sizeof(float), CountValues(input), std::fopen(arguments[2], "rb"));
    if (edgelab_tvm_run(model) < 0) throw std::runtime_error(edgelab_tvm_error());
    const DLTensor* output = edgelab_tvm_output(model, 0);
    for (size_t index = 0; index < CountValues(output); ++index) {
      std::printf("%.9g\n", static_cast<const float*>(output->data)[index]);
    }
    edgelab_tvm_free(model);
  } catch (const std::runtime_error& error) {
    std::puts(error.what());
    return 1;
  }
}
