#include "ops/channel_folding.h"

#include <ATen/ops/constant_pad_nd.h>

namespace sed {

at::Tensor reshape_to_bin_count(const at::Tensor& x, int64_t bin_count) {
  return x.permute({0, 2, 3, 1}).reshape({x.size(0), x.size(2), bin_count, -1}).permute({0, 3, 1, 2});
}

// Each of the `fold_factor` output bins uses the same taps, shifted by one bin, within a window of whole folded bins.
at::Tensor make_folded_filter(const at::Tensor& weight, int64_t fold_factor) {
  const int64_t radius = weight.size(3) / 2;
  const int64_t folded_radius = (radius + fold_factor - 1) / fold_factor;
  const int64_t folded_kernel_bins = 2 * folded_radius + 1;
  const int64_t padding = (folded_radius + 1) * fold_factor - 1 - radius;
  return at::constant_pad_nd(weight, {padding, padding})
      .unfold(3, folded_kernel_bins * fold_factor, 1)
      .flip(3)
      .unflatten(4, {folded_kernel_bins, fold_factor})  // [outputs, inputs, frames, output bin, folded bins, input bin]
      .permute({3, 0, 2, 4, 5, 1})
      .reshape({fold_factor * weight.size(0), weight.size(2), folded_kernel_bins, fold_factor * weight.size(1)})
      .permute({0, 3, 1, 2});
}

}  // namespace sed
