#include "ops/selective_kernel.h"

#include <ATen/TensorOperators.h>

namespace sed::reference {

at::Tensor blend_branches(const DeferredAffine& first, const DeferredAffine& second, const BranchSelection& selection) {
  const at::Tensor first_values = reference::materialize_activation(first);
  const at::Tensor second_values = reference::materialize_activation(second);
  const at::Tensor weights =
      selection.compute_branch_weights((first_values + second_values).mean({2, 4 - selection.axis}));
  return second_values.lerp(
      first_values, weights.type_as(first_values).view({first_values.size(0), -1, 1, 1}).transpose(1, selection.axis));
}

}  // namespace sed::reference
