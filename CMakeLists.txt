cmake_minimum_required(VERSION 4.4)
project(sed_dist VERSION 0.6.0 LANGUAGES C CXX)

option(SED_CUDA "Train on NVIDIA GPUs, over NCCL. Needs a CUDA build of LibTorch." OFF)
option(SED_TESTS "Build the tests" ON)
option(SED_FUZZ "Build the fuzzers, with sanitisers. Needs Clang." OFF)

set(SED_ENVIRONMENT "" CACHE STRING "The file in environments/ from which scripts/build created this build's environment")
set(SED_ONNX_PROTO "" CACHE FILEPATH "ONNX's schema, onnx.proto. If empty, it is searched for in .env/onnx and the include directories.")
set(SED_TORCH_WHEEL "" CACHE PATH "The torch/ directory of an unpacked CUDA wheel, to build against instead of LibTorch")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CUDA_STANDARD 20) # the newest that nvcc 13.0 supports
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared) # as LibTorch does
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_BUILD_RPATH $ORIGIN/../lib) # where dlopen finds the modules

if(SED_CUDA)
  set(min_gcc_version 15) # the newest that nvcc 13.0 supports
else()
  set(min_gcc_version 16)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS min_gcc_version)
  message(FATAL_ERROR "This build needs GCC ${min_gcc_version}, and found ${CMAKE_CXX_COMPILER_VERSION}. scripts/build installs a suitable compiler.")
endif()

include(cmake/dependencies.cmake)

# -Wno-missing-field-initializers: designated initialisers omit fields that have defaults.
# -Wno-psabi: SIMD vectors are passed only to inlined functions.
# -fno-math-errno and -fno-trapping-math allow loop vectorisation without changing results.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wno-missing-field-initializers;-Wno-psabi;-fno-math-errno;-fno-trapping-math>")

if(SED_FUZZ)
  add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

include(cmake/layers.cmake)
include(cmake/onnx_proto.cmake)
add_subdirectory(src)

add_library(sed_command_line STATIC launcher/command_line.cpp launcher/commands/score.cpp)
target_include_directories(sed_command_line PUBLIC launcher)
target_link_libraries(sed_command_line PUBLIC sed_metrics CLI11::CLI11)

add_library(sed_process_setup STATIC launcher/process_setup.cpp)
target_include_directories(sed_process_setup PUBLIC launcher)
target_link_libraries(sed_process_setup PUBLIC sed_base PRIVATE MPI::MPI_C)
target_compile_definitions(sed_process_setup PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)

file(GLOB command_sources CONFIGURE_DEPENDS launcher/commands/*.cpp)
list(FILTER command_sources EXCLUDE REGEX "/score\\.cpp$")
add_library(sed_commands MODULE launcher/entry_points.cpp launcher/program.cpp ${command_sources})
set_target_properties(sed_commands PROPERTIES UNITY_BUILD_BATCH_SIZE 0) # CLI11 is slow to compile
target_link_libraries(sed_commands PRIVATE sed_command_line sed_diagnostics sed_export sed_process_setup sed_stages)

add_executable(sed_dist launcher/main.cpp)
add_executable(sed_preprocess preprocess/main.cpp)
foreach(program sed_dist sed_preprocess)
  target_link_libraries(${program} PRIVATE sed_command_line ${CMAKE_DL_LIBS})
  target_compile_definitions(${program} PRIVATE SED_COMMANDS_LIBRARY="$<TARGET_FILE_NAME:sed_commands>")
  add_dependencies(${program} sed_commands)
endforeach()

# The public C++ inference library.
add_library(sed_library SHARED library/model.cpp)
target_sources(sed_library PUBLIC FILE_SET HEADERS BASE_DIRS library FILES library/sed_dist/model.h)
target_compile_features(sed_library INTERFACE cxx_std_17)
target_link_libraries(sed_library PRIVATE sed_inference)
set_target_properties(sed_library PROPERTIES
  OUTPUT_NAME sed_dist EXPORT_NAME sed_dist SOVERSION 0.4) # the release in which the ABI last changed
add_dependencies(sed_dist sed_library)

include(cmake/install.cmake)

if(SED_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
