#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "ops/scalar_math.h"
#include "runtime/streams.h"

namespace sed {

/// The unevaluated expression activation(values · scale + shift), with `values` of shape [clips, channels, frames,
/// bins]. The consuming operator evaluates it while reading, so neither a batch norm nor its activation costs a
/// separate pass or a temporary tensor.
struct DeferredAffine {
  at::Tensor values;
  at::Tensor scale, shift;  // [channels]; both undefined if there is no batch norm
  Activation activation = Activation::kNone;

  /// Reference backend only: the full-precision copy of `values` from which the batch norm's sums were computed. The
  /// direct gradient and the gradient through the sums must be added in this tensor, because bf16 would round the
  /// smaller one away.
  at::Tensor full_precision_values;

  [[nodiscard]] DeferredAffine with_activation(Activation new_activation) const {
    return {values, scale, shift, new_activation, full_precision_values};
  }
};

/// Evaluates `x`. If `residual` is defined, it is added before the activation.
at::Tensor materialize_activation(const DeferredAffine& x, const at::Tensor& residual = {});

/// Prepares `x` for several consumers. On CUDA it is materialised once, because each consumer would otherwise store its
/// own copy.
DeferredAffine prepare_shared_input(const DeferredAffine& x);

namespace reference {
at::Tensor materialize_activation(const DeferredAffine& x, const at::Tensor& residual = {});
}

namespace cpu {
at::Tensor materialize_activation(const DeferredAffine& input, const at::Tensor& residual = {});
}

namespace cuda {
at::Tensor materialize_activation(const DeferredAffine& input, const at::Tensor& residual = {});
}  // namespace cuda

/// A backend's kernels for `materialize_activation`: one forward and one backward pass over dense tensors. If
/// `applies_relu` is set, a ReLU follows the residual addition and `x.activation` is kNone.
struct MaterializePasses {
  at::Tensor (*forward)(const DeferredAffine& x, const at::Tensor& residual, bool applies_relu);

  /// Returns the gradients of x.values, x.scale and x.shift, and fills `dresidual` if it is defined. `relu_output` is
  /// defined if a ReLU followed the residual addition. It gives the ReLU's mask, so the residual need not be saved.
  Tensors (*backward)(const at::Tensor& dy, const DeferredAffine& x, const at::Tensor& relu_output,
                      const at::Tensor& dresidual);
};

at::Tensor run_materialize_passes(const DeferredAffine& input, const at::Tensor& residual,
                                  const MaterializePasses& passes);

}  // namespace sed
