#pragma once

#include <ATen/core/Tensor.h>

#include "ops/deferred_affine.h"

namespace sed {

struct ConvolutionFilter {
  at::Tensor weight;  // [output channels, input channels per group, frames, bins]; odd kernel sizes
  at::Tensor bias;    // may be undefined
  int64_t stride = 1;
};

/// Whether to compute the channel sums that a following batch norm needs in training mode.
enum class WithChannelSums : bool { kNo, kYes };

struct ConvolutionOutput {
  at::Tensor values;
  at::Tensor channel_sums;           // double [2, channels]: sum and sum of squares
  at::Tensor full_precision_values;  // see `DeferredAffine::full_precision_values`
};

/// Returns double [2, channels]: each channel's sum and sum of squares, computed with LibTorch operators.
at::Tensor compute_channel_sums(const at::Tensor& x);

/// 2-D convolution in the dtype of `x`, with "same" padding: a stride of 1 keeps the frame and bin counts.
ConvolutionOutput convolution(const DeferredAffine& x, const ConvolutionFilter& filter,
                              WithChannelSums with_channel_sums = WithChannelSums::kNo);

namespace reference {
ConvolutionOutput convolution(const DeferredAffine& x, const ConvolutionFilter& filter,
                              WithChannelSums with_channel_sums);
}

namespace cpu {
/// Merges groups and folds bins until the channels fill the SIMD vectors, then calls `convolve_rows`.
ConvolutionOutput convolution(const DeferredAffine& x, const ConvolutionFilter& filter,
                              WithChannelSums with_channel_sums);

/// Convolves in one pass over the input and the output, with Winograd's algorithm where it applies. The arithmetic is
/// fp32.
ConvolutionOutput convolve_rows(const DeferredAffine& input, const ConvolutionFilter& filter,
                                WithChannelSums with_channel_sums);
}  // namespace cpu

namespace cuda {
ConvolutionOutput convolution(const DeferredAffine& x, const ConvolutionFilter& filter,
                              WithChannelSums with_channel_sums);
}  // namespace cuda

}  // namespace sed
