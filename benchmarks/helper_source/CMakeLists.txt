# Compiles protobuf's two libraries as the one that the recipe expects, and googletest with all its tests.
# Of googletest, only the files that match FILES count.
cmake_minimum_required(VERSION 3.16)
project(onnxruntime C CXX)

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_STANDARD 11)
foreach(option BUILD_TESTS INSTALL WITH_ZLIB)
  set(protobuf_${option} OFF CACHE BOOL "")
endforeach()
add_subdirectory(../protobuf protobuf EXCLUDE_FROM_ALL)

get_target_property(runtime libprotobuf SOURCES)
get_target_property(compiler libprotoc SOURCES)
set(sources ${runtime} ${compiler})
list(FILTER sources INCLUDE REGEX "[.]cc$")
add_library(onnxruntime SHARED ${sources})
target_include_directories(onnxruntime PRIVATE ${protobuf_SOURCE_DIR}/src)

set(gtest ../googletest/googletest)
set(gmock ../googletest/googlemock)
file(GLOB sources ${gtest}/src/gtest-all.cc ${gtest}/test/*.cc ${gmock}/src/gmock-all.cc ${gmock}/test/*.cc)
# These only include the others.
list(FILTER sources EXCLUDE REGEX "_all_test[.]cc$")
list(FILTER sources INCLUDE REGEX "/(${FILES})[.]cc$")
add_library(googletest OBJECT ${sources})
target_include_directories(googletest PRIVATE ${gtest} ${gtest}/include ${gmock} ${gmock}/include)
target_compile_definitions(googletest PRIVATE GTEST_ENABLE_CATCH_EXCEPTIONS_=1)
