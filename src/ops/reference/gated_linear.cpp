#include "ops/gated_linear.h"

#include <ATen/TensorOperators.h>

namespace sed::reference {

at::Tensor gated_linear(const DeferredAffine& x, const ConvolutionFilter& linear,
                        const DropoutPoolOptions& pool_options) {
  const at::Tensor input = reference::materialize_activation(x);
  return reference::dropout_pool(reference::convolution({input}, linear, WithChannelSums::kNo).values * input.sigmoid(),
                                 pool_options);
}

}  // namespace sed::reference
