#pragma once

#include "ops/convolution.h"

// An fp32 convolution of a few channels into one, as in CBAM's spatial attention. cuDNN's tiles would be mostly
// padding.
namespace sed::cuda::stencil {

bool is_supported(const at::Tensor& x, const ConvolutionFilter& filter);

at::Tensor convolve(const at::Tensor& x, const ConvolutionFilter& filter);

}  // namespace sed::cuda::stencil
