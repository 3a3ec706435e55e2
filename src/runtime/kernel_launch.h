#pragma once

#include <ATen/core/Tensor.h>

#include <type_traits>

#ifdef __CUDACC__
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>
#define SED_UNROLL _Pragma("unroll")
#else
#include "runtime/emulated_threads.h"
#include "runtime/graph.h"
#define SED_UNROLL
#endif

// For .cu files. A build without CUDA compiles them too, and emulates their threads.
namespace sed::cuda {

/// A contiguous or channels-last tensor's memory, as a kernel argument. Emulation checks the bounds and alignment of
/// every access.
template <class T>
class Span {
 public:
  /// An undefined tensor gives a null span, which converts to false.
  Span(const at::Tensor& tensor) {  // NOLINT(*-explicit-*): converts implicitly at a kernel launch
    if (!tensor.defined()) return;
    TORCH_INTERNAL_ASSERT(tensor.is_contiguous() || tensor.is_contiguous(at::MemoryFormat::ChannelsLast));
    data_ = tensor.data_ptr<std::remove_const_t<T>>();
    size_ = tensor.numel();
  }

  __host__ __device__ explicit operator bool() const { return data_ != nullptr; }

  __device__ T& operator[](int64_t index) const { return reinterpret_at<T>(index); }

  /// Returns the elements from `index` on as one `Vector`, for a vectorised load or store.
  template <class Vector>
  [[nodiscard]] __device__ Vector& reinterpret_at(int64_t index) const {
#ifndef __CUDACC__
    TORCH_CHECK(index >= 0 && index * sizeof(T) + sizeof(Vector) <= size_ * sizeof(T), "kernel access of ",
                sizeof(Vector), " bytes at index ", index, " is out of bounds for a tensor of ", size_, " elements");
    TORCH_CHECK(reinterpret_cast<uintptr_t>(data_ + index) % alignof(Vector) == 0, "kernel access at index ", index,
                " is misaligned: expected an alignment of ", alignof(Vector), " bytes");
#endif
    return *reinterpret_cast<Vector*>(data_ + index);
  }

 private:
  T* data_ = nullptr;
  int64_t size_ = 0;
};

struct LaunchConfig {
  dim3 grid, block;
};

/// Launches `kernel` on the current stream or, in a build without CUDA, emulates it.
template <class... Parameters>
void launch_kernel(void (*kernel)(Parameters...), const LaunchConfig& config,
                   std::type_identity_t<Parameters>... arguments) {
#ifdef __CUDACC__
  kernel<<<config.grid, config.block, 0, c10::cuda::getCurrentCUDAStream()>>>(arguments...);
  C10_CUDA_KERNEL_LAUNCH_CHECK();
#else
  run_as_graph_node([=] { emulate_threads(config.grid, config.block, [&] { kernel(arguments...); }); });
#endif
}

}  // namespace sed::cuda
