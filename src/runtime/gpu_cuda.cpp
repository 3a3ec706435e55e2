#include <ATen/Context.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>
#include <nvtx3/nvToolsExt.h>

#include "runtime/gpu.h"
#include "runtime/profile_range.h"
#include "runtime/streams.h"

namespace sed {
namespace {

cudaDeviceProp get_properties(int device_index) {
  cudaDeviceProp properties{};
  C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, device_index));
  return properties;
}

}  // namespace

bool is_cuda_build() { return true; }

// CUDA encodes a version as 1000 × major + 10 × minor. Any driver of the same major version is compatible.
int get_gpu_count() {
  int driver_version = 0;
  if (cudaDriverGetVersion(&driver_version) == cudaSuccess && driver_version == 0) return 0;
  if (driver_version > 0 && driver_version / 1000 < CUDART_VERSION / 1000) {
    throw InputError(
        "the NVIDIA driver supports CUDA {}.{}, but this build needs {}.0 or later. Update the driver, build against "
        "a LibTorch for CUDA {}, or use the CPU with run.device=cpu or --device cpu",
        driver_version / 1000, driver_version % 1000 / 10, CUDART_VERSION / 1000, driver_version / 1000);
  }
  return c10::cuda::device_count();
}

std::vector<std::string> list_gpu_uuids() {
  std::vector<std::string> uuids(get_gpu_count());
  for (int device_index = 0; device_index < std::ssize(uuids); ++device_index) {
    const cudaUUID_t uuid = get_properties(device_index).uuid;
    for (const char byte : uuid.bytes) uuids[device_index] += format_string("{:02x}", static_cast<unsigned char>(byte));
  }
  return uuids;
}

at::Device set_current_gpu(int device_index) {
  const at::Device device(at::kCUDA, static_cast<at::DeviceIndex>(device_index));
  const cudaDeviceProp properties = get_properties(device_index);
  validate_compute_capability(properties.name, properties.major, properties.minor);
  c10::cuda::set_device(device.index());
  at::globalContext().lazyInitDevice(at::kCUDA);
  at::globalContext().setAllowTF32CuDNN(false);     // TF32 has only 10 mantissa bits
  at::globalContext().setDeterministicCuDNN(true);  // resuming must be bitwise exact
  c10::cuda::setCurrentCUDAStream(c10::cuda::CUDAStream(get_stream(device, StreamRole::kMain)));
  return device;
}

std::string describe_gpu(at::Device device) {
  const cudaDeviceProp properties = get_properties(device.index());
  return format_string("{}: {}, {} GiB", int{device.index()}, std::string(properties.name),
                       properties.totalGlobalMem >> 30);
}

ProfileRange::ProfileRange(const char* name) { nvtxRangePushA(name); }

ProfileRange::~ProfileRange() { nvtxRangePop(); }

double get_gpu_reserved_bytes(at::Device device) {
  return static_cast<double>(c10::cuda::CUDACachingAllocator::getDeviceStats(device.index()).reserved_bytes[0].current);
}

double get_gpu_free_bytes() {
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  C10_CUDA_CHECK(cudaMemGetInfo(&free_bytes, &total_bytes));
  return static_cast<double>(free_bytes);
}

}  // namespace sed
