#pragma once

#include <ATen/core/Tensor.h>

#include <string>
#include <vector>

#include "base/error.h"

// gpu_cuda.cpp defines these in a CUDA build, and gpu_none.cpp otherwise.
namespace sed {

/// Whether this build uses CUDA. Only a build without CUDA can emulate a GPU.
bool is_cuda_build();

/// Returns the number of GPUs visible to this process. Throws InputError if the driver is too old for this build.
int get_gpu_count();

/// Returns each visible GPU's UUID, by device index. Unlike an index, a UUID identifies a GPU across processes.
std::vector<std::string> list_gpu_uuids();

/// Throws InputError for a GPU that CUDA 13 does not support.
inline void validate_compute_capability(const std::string& gpu_name, int major, int minor) {
  if (major * 10 + minor >= 75) return;
  throw InputError(
      "the GPU {} is too old: its compute capability is {}.{}, and CUDA 13 needs 7.5 or later. Use a newer GPU, or "
      "the CPU with run.device=cpu or --device cpu",
      gpu_name, major, minor);
}

/// Makes GPU `device_index` the calling thread's current device, and the thread's main stream its current stream.
at::Device set_current_gpu(int device_index);

/// Returns the GPU's index, name and total memory, for display.
std::string describe_gpu(at::Device device);

/// Returns the bytes that LibTorch's caching allocator has reserved on `device`.
double get_gpu_reserved_bytes(at::Device device);

/// Returns the bytes of the current GPU's memory that no process has allocated.
double get_gpu_free_bytes();

}  // namespace sed
