// A fake of TVM 0.19's C++ runtime, with the names that its graph executor exports.
#pragma once
#include <dlfcn.h>
#include <dlpack/dlpack.h>

#include <any>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace tvm::runtime {

struct NDArray {
  DLTensor* tensor = nullptr;
  bool defined() const { return tensor; }
  const DLTensor* operator->() const { return tensor; }
};

struct TVMRetValue {
  std::any value;
  template <typename T>
  operator T() const {
    return std::any_cast<T>(value);
  }
};

struct PackedFunc {
  std::function<std::any(std::vector<std::any>)> body;
  template <typename... Arguments>
  TVMRetValue operator()(Arguments... arguments) const {
    return {body({std::any(arguments)...})};
  }
};

class Module {
 public:
  static Module LoadFromFile(const std::string& path) {
    Module module;
    module.library_ = dlopen(path.c_str(), RTLD_NOW);
    if (!module.library_) throw std::runtime_error(dlerror());
    const int rank = *module.Symbol<int*>("rank");
    int64_t* shape = module.Symbol<int64_t*>("shape");
    size_t count = 1;
    for (int axis = 0; axis < rank; ++axis) count *= shape[axis];
    for (DLTensor** tensor : {&module.input_, &module.output_}) {
      *tensor = new DLTensor{new float[count], {kDLCPU, 0}, rank, {kDLFloat, 32, 1}, shape, nullptr, 0};
    }
    return module;
  }

  PackedFunc GetFunction(const std::string& name) const {
    return {[name, self = *this](std::vector<std::any> arguments) -> std::any {
      if (name == "default") return std::any_cast<DLDevice>(arguments.at(0)), self;
      if (name == "get_num_outputs") return 1;
      if (name == "get_output") return NDArray{std::any_cast<int>(arguments.at(0)) ? nullptr : self.output_};
      if (name == "get_input") {
        const bool is_valid = std::any_cast<std::string>(arguments.at(0)) == self.Symbol<char*>("input_name");
        return NDArray{is_valid ? self.input_ : nullptr};
      }
      if (name != "run") throw std::runtime_error("There is no function " + name);
      self.Symbol<void (*)(void*, void*)>("kernel")(self.input_->data, self.output_->data);
      return {};
    }};
  }

 private:
  template <typename T>
  T Symbol(const char* name) const {
    return reinterpret_cast<T>(dlsym(library_, name));
  }

  void* library_ = nullptr;
  DLTensor *input_ = nullptr, *output_ = nullptr;
};

struct Registry {
  static const PackedFunc* Get(const std::string& name) {
    static const PackedFunc nothing{[](std::vector<std::any>) { return std::any(); }};
    return name == "runtime.config_threadpool" ? &nothing : nullptr;
  }
};

namespace threading {
inline int NumThreads() { return 1; }
}  // namespace threading

}  // namespace tvm::runtime
