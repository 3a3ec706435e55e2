#include "ops/convolution.h"

#include <ATen/ops/stack.h>

#include "ops/dispatch.h"

namespace sed {

at::Tensor compute_channel_sums(const at::Tensor& x) {
  const auto sum_per_channel = [](const at::Tensor& values) { return values.sum({2, 3}).sum(0, false, at::kDouble); };
  return at::stack({sum_per_channel(x), sum_per_channel(x.square())});
}

ConvolutionOutput convolution(const DeferredAffine& x, const ConvolutionFilter& filter,
                              WithChannelSums with_channel_sums) {
  return select_kernel(x.values, reference::convolution, cpu::convolution, cuda::convolution)(x, filter,
                                                                                              with_channel_sums);
}

}  // namespace sed
