#pragma once

#include <memory>

#include "ops/selective_kernel.h"
#include "runtime/streams.h"

namespace sed {

/// A backend's selective kernel implementation: two passes over the branches forward and two backward, with the
/// attention sub-network between them. `dy` is stored between the backward passes, so that each branch's gradient is
/// written only once. Weights, sums and their gradients are [clips, size of `axis`].
struct SelectiveKernelPasses {
  SelectiveKernelPasses() = default;
  SelectiveKernelPasses(const SelectiveKernelPasses&) = delete;
  SelectiveKernelPasses& operator=(const SelectiveKernelPasses&) = delete;
  virtual ~SelectiveKernelPasses() = default;

  // Declared in call order.
  [[nodiscard]] virtual at::Tensor sum_branches() const = 0;
  [[nodiscard]] virtual at::Tensor compute_weighted_sum() const = 0;
  [[nodiscard]] virtual at::Tensor compute_weight_gradient() const = 0;

  /// Returns the gradients of the values, scale and shift of each branch. `sum_gradient` is the gradient of the result
  /// of `sum_branches`.
  [[nodiscard]] virtual Tensors compute_input_gradients(const at::Tensor& sum_gradient) const = 0;

  // Every tensor is dense and detached from autograd.
  BranchSelection::Axis axis = BranchSelection::kChannels;
  DeferredAffine first_branch, second_branch;
  at::Tensor branch_weights;  // of the first branch
  at::Tensor dy;
};

at::Tensor run_selective_kernel_passes(const std::shared_ptr<SelectiveKernelPasses>& passes,
                                       const DeferredAffine& first, const DeferredAffine& second,
                                       const BranchSelection& selection);

}  // namespace sed
