# A fake onnx, which runs whichever protoc it finds.
find_program(PROTOC protoc)
add_custom_command(
  OUTPUT onnx.pb.cc onnx.pb.h
  COMMAND ${PROTOC} --cpp_out=${CMAKE_CURRENT_BINARY_DIR} -I${CMAKE_CURRENT_SOURCE_DIR} onnx.proto)
add_library(onnx_proto STATIC onnx.pb.cc)
target_include_directories(onnx_proto PUBLIC ${CMAKE_CURRENT_BINARY_DIR} ${PROTOBUF_INCLUDE_DIRS})
