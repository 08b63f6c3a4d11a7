# A fake of TVM 0.19's build, with its target names.
cmake_minimum_required(VERSION 3.18)
project(tvm C CXX)
include(llvm.cmake)
require_llvm(15 18)
set_target_properties(llvm_probe PROPERTIES OUTPUT_NAME tvm)
add_custom_target(tvm DEPENDS llvm_probe)
add_custom_target(tvm_runtime)
