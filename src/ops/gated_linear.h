#pragma once

#include "ops/convolution.h"
#include "ops/dropout.h"

namespace sed {

/// Returns dropout_pool(linear(x) · sigmoid(x)), where `linear` is a 1×1 convolution with a bias and equal input and
/// output channel counts.
at::Tensor gated_linear(const DeferredAffine& x, const ConvolutionFilter& linear,
                        const DropoutPoolOptions& pool_options);

namespace reference {
at::Tensor gated_linear(const DeferredAffine& x, const ConvolutionFilter& linear,
                        const DropoutPoolOptions& pool_options);
}

namespace cpu {
/// One forward and one backward pass. Saves only its inputs for the backward pass.
at::Tensor gated_linear(const DeferredAffine& input, const ConvolutionFilter& linear,
                        const DropoutPoolOptions& pool_options);
}  // namespace cpu

namespace cuda {
at::Tensor gated_linear(const DeferredAffine& input, const ConvolutionFilter& linear,
                        const DropoutPoolOptions& pool_options);
}  // namespace cuda

/// Adds the output `y` of a gated linear kernel to the autograd graph. `backward` returns the gradients of x.values,
/// x.scale, x.shift, the weight and the bias.
at::Tensor attach_gated_linear_backward(
    const at::Tensor& y, const DeferredAffine& x, const ConvolutionFilter& linear,
    std::function<Tensors(const at::Tensor& dy, const DeferredAffine&, const ConvolutionFilter&)> backward);

}  // namespace sed
