#pragma once

#include <ATen/core/Tensor.h>

#include <span>

namespace sed {

/// Returns a view of the elements of `tensor`, which must be contiguous, fp32 and on the CPU.
inline std::span<const float> as_float_span(const at::Tensor& tensor) {
  return {tensor.data_ptr<float>(), static_cast<size_t>(tensor.numel())};
}

}  // namespace sed
