#include "ops/convolution.h"

#include <ATen/ops/conv2d.h>

namespace sed::reference {

ConvolutionOutput convolution(const DeferredAffine& x, const ConvolutionFilter& filter,
                              WithChannelSums with_channel_sums) {
  const auto& [weight, bias, stride] = filter;
  const at::Tensor input = reference::materialize_activation(x);
  const at::Tensor y =
      at::conv2d(input, weight.type_as(input), bias.defined() ? bias.type_as(input) : bias, stride,
                 {weight.size(2) / 2, weight.size(3) / 2}, /*dilation=*/1, /*groups=*/input.size(1) / weight.size(1));
  if (with_channel_sums == WithChannelSums::kNo) return {y};
  const at::Tensor full_precision_y = y.type_as(weight);
  return {y, compute_channel_sums(full_precision_y), full_precision_y};
}

}  // namespace sed::reference
