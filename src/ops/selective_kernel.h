#pragma once

#include <functional>

#include "ops/deferred_affine.h"

namespace sed {

/// The attention with which a selective kernel unit weights its two branches along `axis`.
struct BranchSelection {
  enum Axis : uint8_t { kChannels = 1, kBins = 3 };

  Axis axis;

  /// Maps the mean of the branches' sum over the other axes, [clips, size of `axis`], to the first branch's weights, of
  /// the same shape.
  std::function<at::Tensor(const at::Tensor&)> compute_branch_weights;
};

/// Returns weight · first + (1 - weight) · second, with the weight from `selection`.
at::Tensor blend_branches(const DeferredAffine& first, const DeferredAffine& second, const BranchSelection& selection);

namespace reference {
at::Tensor blend_branches(const DeferredAffine& first, const DeferredAffine& second, const BranchSelection& selection);
}

namespace cpu {
/// Reads the branches twice in each of the forward and backward passes, and never materialises them.
at::Tensor blend_branches(const DeferredAffine& first, const DeferredAffine& second, const BranchSelection& selection);
}  // namespace cpu

namespace cuda {
at::Tensor blend_branches(const DeferredAffine& first, const DeferredAffine& second, const BranchSelection& selection);
}  // namespace cuda

}  // namespace sed
