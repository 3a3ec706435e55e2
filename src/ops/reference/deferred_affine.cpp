#include "ops/deferred_affine.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/silu.h>

namespace sed::reference {

at::Tensor materialize_activation(const DeferredAffine& x, const at::Tensor& residual) {
  at::Tensor y = x.full_precision_values.defined() ? x.full_precision_values : x.values;
  if (x.scale.defined()) y = x.shift.view({1, -1, 1, 1}).addcmul(y, x.scale.view({1, -1, 1, 1}));
  if (residual.defined()) y = y + residual;
  if (x.activation == Activation::kRelu) y = y.relu();
  if (x.activation == Activation::kSilu) y = at::silu(y);
  return y.type_as(x.values);
}

}  // namespace sed::reference
