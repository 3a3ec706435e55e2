# Defines sed_onnx_proto: the classes that this build's protoc generates from ONNX's schema.
if(SED_ONNX_PROTO)
  cmake_path(ABSOLUTE_PATH SED_ONNX_PROTO OUTPUT_VARIABLE onnx_proto_path)
else()
  file(GLOB python_package_directories ${PROJECT_SOURCE_DIR}/.env/onnx/lib/python*/site-packages)
  find_file(onnx_proto_path onnx/onnx.proto HINTS ${python_package_directories} NO_CACHE)
endif()
if(NOT EXISTS "${onnx_proto_path}" OR NOT onnx_proto_path MATCHES "/onnx\\.proto$")
  message(FATAL_ERROR "Found no onnx.proto (SED_ONNX_PROTO is '${SED_ONNX_PROTO}'). Set SED_ONNX_PROTO to the path of "
    "that file, which the Python package onnx contains, or leave it empty and run: SED_ENV=onnx scripts/env true")
endif()

cmake_path(GET onnx_proto_path PARENT_PATH onnx_proto_directory)
set(onnx_output_directory ${PROJECT_BINARY_DIR}/generated/onnx)
file(MAKE_DIRECTORY ${onnx_output_directory})
# Code for the lite runtime registers no descriptors, so it cannot conflict with LibTorch's copy of the schema.
add_custom_command(
  OUTPUT ${onnx_output_directory}/onnx.pb.cc ${onnx_output_directory}/onnx.pb.h
  COMMAND protobuf::protoc --proto_path=${onnx_proto_directory} --cpp_out=lite:${onnx_output_directory} onnx.proto
  DEPENDS ${onnx_proto_path} protobuf::protoc
  VERBATIM)

add_library(sed_onnx_proto STATIC ${onnx_output_directory}/onnx.pb.cc)
target_include_directories(sed_onnx_proto SYSTEM PUBLIC ${onnx_output_directory})
# LibTorch loads libprotobuf, and libprotobuf-lite would define the same symbols a second time.
target_link_libraries(sed_onnx_proto PUBLIC protobuf::libprotobuf)
# scripts/lint checks every unity batch, and must not check generated code.
set_target_properties(sed_onnx_proto PROPERTIES UNITY_BUILD OFF COMPILE_WARNING_AS_ERROR OFF)
