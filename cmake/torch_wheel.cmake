# Defines the target `torch` over an unpacked PyTorch wheel. The wheel's own TorchConfig.cmake needs the NVIDIA wheels
# that it depends on, which are several gigabytes and are not needed to link.

string(REGEX REPLACE "([0-9]+)\\.([0-9])\\+PTX" "\\1\\2" architectures "$ENV{TORCH_CUDA_ARCH_LIST}")
string(REGEX REPLACE "([0-9]+)\\.([0-9])" "\\1\\2-real" CMAKE_CUDA_ARCHITECTURES "${architectures}")
set(CMAKE_SKIP_BUILD_RPATH ON) # scripts/gpu-bundle sets the RPATH
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)

# The wheel also has a copy of fmt, which must not shadow the one that spdlog was built with.
set(torch_headers ${PROJECT_BINARY_DIR}/torch_headers)
file(MAKE_DIRECTORY ${torch_headers})
foreach(directory ATen c10 caffe2 torch)
  file(CREATE_LINK ${SED_TORCH_WHEEL}/include/${directory} ${torch_headers}/${directory} SYMBOLIC)
endforeach()

# No symbol of libtorch_cuda need be referenced: loading it registers the CUDA backend.
add_library(torch_cuda INTERFACE)
target_link_libraries(torch_cuda INTERFACE
  -Wl,--push-state,--no-as-needed,${SED_TORCH_WHEEL}/lib/libtorch_cuda.so,--pop-state
  ${SED_TORCH_WHEEL}/lib/libc10_cuda.so CUDA::cudart)

add_library(torch INTERFACE)
target_include_directories(torch SYSTEM INTERFACE ${torch_headers} ${torch_headers}/torch/csrc/api/include)
target_compile_options(torch INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;--extended-lambda>")
target_link_libraries(torch INTERFACE torch_cuda ${SED_TORCH_WHEEL}/lib/libtorch_cpu.so ${SED_TORCH_WHEEL}/lib/libc10.so)
target_link_options(torch INTERFACE -Wl,--allow-shlib-undefined)
