#pragma once

#include <functional>

#include "ops/dropout.h"

namespace sed {

/// The two sub-networks of the convolutional block attention module (CBAM). Each maps means and maxima to attention
/// weights.
struct CbamAttention {
  std::function<at::Tensor(const at::Tensor&)> channel_attention;  // [2, clips, channels] to [clips, channels]
  std::function<at::Tensor(const at::Tensor&)>
      spatial_attention;  // [clips, 2, frames, bins] to [clips, 1, frames, bins]
};

/// Multiplies `x` [clips, channels, frames, bins] by channel attention and then by spatial attention, and applies
/// dropout and average pooling.
at::Tensor apply_cbam(const at::Tensor& x, const CbamAttention& attention, const DropoutPoolOptions& pool_options);

namespace reference {
at::Tensor apply_cbam(const at::Tensor& x, const CbamAttention& attention, const DropoutPoolOptions& pool_options);
}

namespace cpu {
/// Reads `input` three times in each of the forward and backward passes. Its gradient is the only tensor of that size
/// that is written.
at::Tensor apply_cbam(const at::Tensor& input, const CbamAttention& attention, const DropoutPoolOptions& pool_options);
}  // namespace cpu

namespace cuda {
at::Tensor apply_cbam(const at::Tensor& input, const CbamAttention& attention, const DropoutPoolOptions& pool_options);
}  // namespace cuda

}  // namespace sed
