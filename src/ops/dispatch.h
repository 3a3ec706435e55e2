#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <string>

namespace sed {

/// An operator's implementations, one for each of the namespaces `reference` (composed of LibTorch operators), `cpu`
/// and `cuda` (fused kernels).
enum class OpBackend : uint8_t { kReference, kCpu, kCuda };

/// Returns the backend for the device and dtype of `x`, and the calling thread's `DispatchOptions`. fp64 always uses
/// the reference backend.
OpBackend select_backend(const at::Tensor& x);

/// Records that a CUDA operator ran its reference implementation because `is_supported()` was false.
void record_fallback(std::string_view operator_name, int64_t channel_count);

/// Returns the name of the SIMD instruction set that the CPU kernels use on this machine.
std::string get_instruction_set_name();

/// Returns the implementation for `select_backend(x)`.
template <class Function>
Function* select_kernel(const at::Tensor& x, Function* reference_kernel, Function* cpu_kernel, Function* cuda_kernel) {
  const OpBackend backend = select_backend(x);
  if (backend == OpBackend::kReference) return reference_kernel;
  return backend == OpBackend::kCpu ? cpu_kernel : cuda_kernel;
}

}  // namespace sed
