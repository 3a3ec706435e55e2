#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>

#include "ops/convolution.h"
#include "runtime/all_reducer.h"

namespace sed {

/// A training step's batch over all ranks. Each rank holds a subset of its clips.
struct GlobalBatch {
  AllReducer all_reduce;
  int64_t clip_count;
};

struct BatchNormWeights {
  static constexpr double kMomentum = 0.1;

  at::Tensor weight, bias, running_mean, running_var, num_batches_tracked;
  double epsilon = 1e-3;
};

struct BatchNormInput {
  ConvolutionOutput x;
  BatchNormWeights weights;
};

/// Normalises each of `norm_inputs` by the statistics of the global `batch`, and updates the running statistics. If
/// `batch` is empty, uses the running statistics and needs no channel sums. Activations are not read: only the channel
/// sums are, and they are all-reduced in place. All of `norm_inputs` must have equal frame and bin counts; they share
/// one all-reduce in the forward pass and one in the backward pass.
std::vector<DeferredAffine> apply_batch_norms(const std::vector<BatchNormInput>& norm_inputs,
                                              const std::optional<GlobalBatch>& batch);

/// The per-channel affine transform that a batch norm reduces to. In the backward pass, `scale` and `shift` hold their
/// gradients.
struct BatchNormAffine {
  at::Tensor scale, shift;
  at::Tensor saved_statistics;  // double [3, channels]: mean, inverse standard deviation, scale
};

template <class Number>
struct BatchNormGradient {
  Number mean, mean_square, weight;
};

/// Returns the gradients of the mean, the mean square and the weight. `Number` is double or a tensor of doubles.
template <class Number>
SED_HOST_DEVICE BatchNormGradient<Number> compute_batch_norm_gradient(const Number& dscale, const Number& dshift,
                                                                      const Number& mean, const Number& inverse_std,
                                                                      const Number& scale) {
  const Number dweight = (dscale - mean * dshift) * inverse_std;
  const Number dvariance = dweight * scale * inverse_std * -0.5;
  return {-(scale * dshift + mean * dvariance * 2), dvariance, dweight};
}

// Both functions cost O(channels), so the CPU backend also runs the reference implementation.
namespace reference {
/// `sums` is double [2, channels], over `sample_count` values of each channel. Updates the running statistics, or uses
/// them if `sums` is undefined.
BatchNormAffine compute_batch_norm_affine(const at::Tensor& sums, double sample_count, const BatchNormWeights& weights);

/// Returns the gradients of the channel sums and of the weight.
Tensors batch_norm_affine_backward(const BatchNormAffine& affine_gradient, double sample_count);
}  // namespace reference

namespace cuda {
BatchNormAffine compute_batch_norm_affine(const at::Tensor& sums, double sample_count, const BatchNormWeights& weights);
Tensors batch_norm_affine_backward(const BatchNormAffine& affine_gradient, double sample_count);
}  // namespace cuda

}  // namespace sed
