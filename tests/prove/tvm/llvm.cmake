# For the fakes of TVM's source: links a library against the LLVM that USE_LLVM names.
function(require_llvm min_major max_major)
  separate_arguments(config UNIX_COMMAND "${USE_LLVM}")
  execute_process(COMMAND ${config} --version OUTPUT_VARIABLE version COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "^[0-9]+" major "${version}")
  if(major LESS min_major OR major GREATER max_major)
    message(FATAL_ERROR "LLVM ${version} is incompatible with this TVM.")
  endif()
  execute_process(COMMAND ${config} --includedir OUTPUT_VARIABLE headers OUTPUT_STRIP_TRAILING_WHITESPACE)
  execute_process(COMMAND ${config} --libfiles --system-libs OUTPUT_VARIABLE libraries COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(libraries UNIX_COMMAND "${libraries}")
  file(WRITE ${CMAKE_BINARY_DIR}/probe.cc [[
    #include <llvm/TargetParser/Triple.h>
    extern "C" bool is_triple(const char* name) { return llvm::Triple(name).getArch() != llvm::Triple::UnknownArch; }
  ]])
  add_library(llvm_probe SHARED ${CMAKE_BINARY_DIR}/probe.cc)
  target_include_directories(llvm_probe PRIVATE ${headers})
  target_link_libraries(llvm_probe PRIVATE ${libraries} -Wl,-z,defs)
endfunction()
