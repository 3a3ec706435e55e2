#include "ops/selective_kernel.h"

#include <ATen/TensorOperators.h>

#include "ops/cpu/deferred_affine_rows.h"
#include "ops/dispatch.h"
#include "ops/selective_kernel_passes.h"

namespace sed {

at::Tensor run_selective_kernel_passes(const std::shared_ptr<SelectiveKernelPasses>& passes,
                                       const DeferredAffine& first, const DeferredAffine& second,
                                       const BranchSelection& selection) {
  const auto detach_if_defined = [](const at::Tensor& x) { return x.defined() ? x.detach() : x; };
  const DeferredAffine dense_first = cpu::with_channels_last_values(first);
  const DeferredAffine dense_second = cpu::with_channels_last_values(second);
  passes->axis = selection.axis;
  passes->first_branch = {dense_first.values.detach(), detach_if_defined(dense_first.scale),
                          detach_if_defined(dense_first.shift), dense_first.activation};
  passes->second_branch = {dense_second.values.detach(), detach_if_defined(dense_second.scale),
                           detach_if_defined(dense_second.shift), dense_second.activation};
  const int64_t reduced_count = dense_first.values.size(2) * dense_first.values.size(4 - selection.axis);

  const at::Tensor descriptor = attach_backward(
      passes->sum_branches() / reduced_count,
      {dense_first.values, dense_first.scale, dense_first.shift, dense_second.values, dense_second.scale,
       dense_second.shift},
      {}, [passes, reduced_count](const at::Tensor& gradient, const Tensors&) {
        Tensors gradients = passes->compute_input_gradients((gradient / reduced_count).contiguous());
        passes->first_branch = passes->second_branch = {};  // free them now: the graph outlives its backward pass
        passes->dy.reset();
        return gradients;
      });
  const at::Tensor branch_weights = selection.compute_branch_weights(descriptor);
  passes->branch_weights = branch_weights.detach().contiguous();
  return attach_backward(passes->compute_weighted_sum(), {branch_weights}, {},
                         [passes](const at::Tensor& gradient, const Tensors&) {
                           passes->dy = cpu::to_channels_last(gradient);
                           return Tensors{passes->compute_weight_gradient()};
                         });
}

at::Tensor blend_branches(const DeferredAffine& first, const DeferredAffine& second, const BranchSelection& selection) {
  return select_kernel(first.values, reference::blend_branches, cpu::blend_branches, cuda::blend_branches)(
      first, second, selection);
}

}  // namespace sed
