#pragma once

#include <ATen/core/Tensor.h>

// Channel folding: a convolution with few channels underuses SIMD lanes, so adjacent bins are reinterpreted as
// additional channels of one bin.
namespace sed {

/// Reinterprets the channels-last memory of `x` as having `bin_count` bins, with the channel count scaled inversely.
at::Tensor reshape_to_bin_count(const at::Tensor& x, int64_t bin_count);

/// Returns the filter that is equivalent to `weight` on an input in which every `fold_factor` adjacent bins are folded
/// into one.
at::Tensor make_folded_filter(const at::Tensor& weight, int64_t fold_factor);

}  // namespace sed
