#include "ops/batch_norm.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/stack.h>

namespace sed::reference {

BatchNormAffine compute_batch_norm_affine(const at::Tensor& sums, double sample_count,
                                          const BatchNormWeights& weights) {
  if (!sums.defined()) {
    const at::Tensor scale = weights.weight * (weights.running_var + weights.epsilon).rsqrt();
    return {scale, weights.bias - weights.running_mean * scale};
  }
  const at::Tensor mean = sums[0] / sample_count;
  const at::Tensor variance = (sums[1] / sample_count).addcmul_(mean, mean, -1).clamp_min_(0);
  const at::Tensor unbiased_variance = variance * (sample_count / std::max(sample_count - 1, 1.0));
  weights.running_mean.lerp_(mean.type_as(weights.running_mean), BatchNormWeights::kMomentum);
  weights.running_var.lerp_(unbiased_variance.type_as(weights.running_var), BatchNormWeights::kMomentum);
  weights.num_batches_tracked.add_(1);
  const at::Tensor inverse_std = variance.add_(weights.epsilon).rsqrt_();
  const at::Tensor scale = weights.weight.detach() * inverse_std;
  return {scale.type_as(weights.weight), weights.bias.detach().addcmul(mean, scale, -1).type_as(weights.bias),
          at::stack({mean, inverse_std, scale})};
}

Tensors batch_norm_affine_backward(const BatchNormAffine& affine_gradient, double sample_count) {
  const auto gradient = compute_batch_norm_gradient<at::Tensor>(
      affine_gradient.scale, affine_gradient.shift, affine_gradient.saved_statistics[0],
      affine_gradient.saved_statistics[1], affine_gradient.saved_statistics[2]);
  return {at::stack({gradient.mean, gradient.mean_square}).div_(sample_count),
          gradient.weight.type_as(affine_gradient.shift)};
}

}  // namespace sed::reference
