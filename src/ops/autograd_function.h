#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

#include "runtime/streams.h"

namespace sed {

/// Maps the gradient of an operator's output and its saved tensors to one gradient for each input.
using BackwardFunction = std::function<Tensors(const at::Tensor& gradient, const Tensors& saved)>;

/// Adds an operator that was computed outside autograd to the graph, and returns its `output`. Elements of `inputs` and
/// `saved` may be undefined. `backward` must not capture `output`, because the reference cycle would leak it: pass it
/// in `saved`.
at::Tensor attach_backward(at::Tensor output, const Tensors& inputs, const Tensors& saved, BackwardFunction backward);

/// Like `attach_backward`, for an operator with several outputs.
Tensors attach_multi_output_backward(Tensors outputs, const Tensors& inputs, const Tensors& saved,
                                     std::function<Tensors(const Tensors& gradients, const Tensors& saved)> backward);

}  // namespace sed
