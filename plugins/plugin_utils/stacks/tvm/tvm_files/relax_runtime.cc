// The current TVM's runtime for the CPU, without RPC, as one unit, and a model on its virtual machine.
#include <src/runtime/cpu_device_api.cc>
#include <src/runtime/device_api.cc>
#include <src/runtime/extra/contrib/sort/sort.cc>
#include <src/runtime/file_utils.cc>
#include <src/runtime/logging.cc>
#include <src/runtime/memory/memory_manager.cc>
#include <src/runtime/module.cc>
#include <src/runtime/tensor.cc>
#include <src/runtime/thread_pool.cc>
#include <src/runtime/threading_backend.cc>
#include <src/runtime/vm/builtin.cc>
#include <src/runtime/vm/bytecode.cc>
#include <src/runtime/vm/executable.cc>
#include <src/runtime/vm/vm.cc>
#include <src/runtime/workspace_pool.cc>

#include "executor.h"

namespace edgelab {
namespace {

namespace ffi = tvm::ffi;

class VirtualMachineExecutor : public Executor {
 public:
  VirtualMachineExecutor(const std::string& library, const std::vector<Input>& wanted)
      : library_(ffi::Module::LoadFromFile(library)),
        machine_(library_->GetFunction("vm_load_executable", true).value()().cast<ffi::Module>()) {
    const int type = kCpu.device_type, pooled = tvm::runtime::memory::kPooled;
    machine_->GetFunction("vm_initialization").value()(type, kCpu.device_id, pooled);
    main_ = machine_->GetFunction("main").value();
    for (const Input& input : wanted) {
      arguments_.push_back(
          tvm::runtime::Tensor::Empty(ffi::Shape(input.shape), ffi::StringToDLDataType(input.dtype), kCpu));
      inputs.push_back(arguments_.back().GetDLTensorPtr());
    }
  }

  void Run() override {
    const std::vector<ffi::AnyView> arguments(arguments_.begin(), arguments_.end());
    ffi::Any result;
    results_.clear();
    main_.CallPacked(arguments.data(), arguments.size(), &result);
    const auto only = result.as<ffi::Tensor>();
    results_ = only ? ffi::Array<ffi::Tensor>{*only} : result.cast<ffi::Array<ffi::Tensor>>();
    for (const ffi::Tensor& tensor : results_) outputs.push_back(tensor.GetDLTensorPtr());
  }

 private:
  ffi::Module library_;
  ffi::Module machine_;
  ffi::Function main_;
  std::vector<ffi::Tensor> arguments_;
  ffi::Array<ffi::Tensor> results_;
};

}  // namespace

std::unique_ptr<Executor> LoadExecutor(const std::string& library, const std::vector<Input>& inputs) {
  return std::make_unique<VirtualMachineExecutor>(library, inputs);
}

int UseThreads(int count) {
  ffi::Function::GetGlobalRequired("runtime.config_threadpool")(kBigCoresFirst, count);
  return tvm::runtime::threading::NumThreads();
}

}  // namespace edgelab
