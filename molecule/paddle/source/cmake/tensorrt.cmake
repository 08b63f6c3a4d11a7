# Like upstream, it searches only TENSORRT_ROOT, and continues without TensorRT if that fails.
set(TENSORRT_ROOT /usr CACHE PATH "")
set(roots ${TENSORRT_ROOT} $ENV{TENSORRT_ROOT})
find_path(TENSORRT_INCLUDE_DIR NvInfer.h PATHS ${roots} NO_DEFAULT_PATH
  PATH_SUFFIXES include include/${CMAKE_LIBRARY_ARCHITECTURE})
find_library(TENSORRT_LIBRARY NAMES libnvinfer.a libnvinfer.so PATHS ${roots} NO_DEFAULT_PATH
  PATH_SUFFIXES lib lib/${CMAKE_LIBRARY_ARCHITECTURE})
if(NOT TENSORRT_INCLUDE_DIR OR NOT TENSORRT_LIBRARY)
  message(WARNING "TensorRT is disabled. You are compiling PaddlePaddle without it.")
  return()
endif()
set(TENSORRT_FOUND ON)
file(STRINGS ${TENSORRT_INCLUDE_DIR}/NvInferVersion.h line REGEX "define NV_TENSORRT_MAJOR")
string(REGEX MATCH "[0-9]+" major "${line}")
message(STATUS "Current TensorRT header is ${TENSORRT_INCLUDE_DIR}/NvInfer.h. Current TensorRT version is v${major}.")
target_include_directories(engine PRIVATE ${TENSORRT_INCLUDE_DIR})
target_compile_definitions(engine PRIVATE PADDLE_WITH_TENSORRT)
