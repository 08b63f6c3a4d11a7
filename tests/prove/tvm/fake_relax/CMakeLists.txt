# A fake: it checks the host's compiler and LLVM for real, and then copies the official wheel's libraries.
cmake_minimum_required(VERSION 3.26)
project(tvm C CXX)
include(llvm.cmake)
require_llvm(15 22)
foreach(library tvm_compiler tvm_runtime)
  add_custom_target(${library} DEPENDS llvm_probe
    COMMAND ${CMAKE_COMMAND} -E make_directory lib
    COMMAND ${CMAKE_COMMAND} -E copy @WHEEL@/lib/lib${library}.so lib)
endforeach()
