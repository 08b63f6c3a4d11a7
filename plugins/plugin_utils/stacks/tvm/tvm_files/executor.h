// What edgelab_tvm.cc needs of TVM. relax_runtime.cc and relay_runtime.cc each provide it.
#pragma once

#include <dlpack/dlpack.h>

#include <memory>
#include <string>
#include <vector>

namespace edgelab {

struct Input {
  std::string name;
  std::string dtype;
  std::vector<int64_t> shape;
};

struct Executor {
  virtual ~Executor() = default;
  virtual void Run() = 0;

  std::vector<const DLTensor*> inputs;
  std::vector<const DLTensor*> outputs;
};

std::unique_ptr<Executor> LoadExecutor(const std::string& library, const std::vector<Input>& inputs);
int UseThreads(int count);

constexpr DLDevice kCpu{kDLCPU, 0};
// TVM's affinity mode that takes the cores by falling clock.
constexpr int kBigCoresFirst = 1;

}  // namespace edgelab
