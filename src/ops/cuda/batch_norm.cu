#include <ATen/ops/empty_like.h>

#include <cmath>

#include "ops/batch_norm.h"
#include "ops/cuda/launch_geometry.h"

// Computes batch norm's per-channel terms in one kernel for each direction, where the reference implementation launches
// a dozen. Each thread processes one channel.
namespace sed::cuda {
namespace {

LaunchConfig make_launch_config(int64_t channel_count) {
  return {dim3(cpu::ceil_div(channel_count, kBlockSize)), kBlockSize};
}

__device__ int get_channel_index() { return static_cast<int>(blockIdx.x * kBlockSize + threadIdx.x); }

struct WeightSpans {
  Span<const float> weight, bias;
  Span<float> running_mean, running_var;
  Span<int64_t> num_batches_tracked;
  double epsilon;
};

__device__ void update_running_statistic(float& running_value, double batch_value) {
  running_value += static_cast<float>(BatchNormWeights::kMomentum * (batch_value - running_value));
}

/// Uses the running statistics if `sums` is null. `value_count` is the number of values per channel in the global
/// batch.
__global__ void batch_norm_forward_kernel(int channel_count, Span<const double> sums, double value_count,
                                          WeightSpans weights, Span<float> scale, Span<float> shift,
                                          Span<double> saved) {
  const int c = get_channel_index();
  if (c >= channel_count) return;
  const double mean = sums ? sums[c] / value_count : weights.running_mean[c];
  const double unclamped_variance = sums ? sums[channel_count + c] / value_count - mean * mean : weights.running_var[c];
  const double variance = unclamped_variance < 0 ? 0 : unclamped_variance;
  const double inverse_std = 1 / sqrt(variance + weights.epsilon);
  const double channel_scale = weights.weight[c] * inverse_std;
  scale[c] = static_cast<float>(channel_scale);
  shift[c] = static_cast<float>(weights.bias[c] - mean * channel_scale);
  if (!sums) return;
  saved[c] = mean;
  saved[channel_count + c] = inverse_std;
  saved[2 * channel_count + c] = channel_scale;
  update_running_statistic(weights.running_mean[c], mean);
  update_running_statistic(weights.running_var[c], variance * value_count / fmax(value_count - 1, 1.0));
  if (c == 0) ++weights.num_batches_tracked[0];
}

__global__ void batch_norm_backward_kernel(int channel_count, Span<const float> dscale, Span<const float> dshift,
                                           Span<const double> saved, double value_count, Span<double> dsums,
                                           Span<float> dweight) {
  const int c = get_channel_index();
  if (c >= channel_count) return;
  const auto gradient = compute_batch_norm_gradient<double>(dscale[c], dshift[c], saved[c], saved[channel_count + c],
                                                            saved[2 * channel_count + c]);
  dsums[c] = gradient.mean / value_count;
  dsums[channel_count + c] = gradient.mean_square / value_count;
  dweight[c] = static_cast<float>(gradient.weight);
}

}  // namespace

BatchNormAffine compute_batch_norm_affine(const at::Tensor& sums, double sample_count,
                                          const BatchNormWeights& weights) {
  const auto channel_count = static_cast<int>(weights.weight.numel());
  BatchNormAffine terms{at::empty_like(weights.weight), at::empty_like(weights.weight),
                        sums.defined() ? sums.new_empty({3, channel_count}) : sums};
  launch_kernel(batch_norm_forward_kernel, make_launch_config(channel_count), channel_count, sums, sample_count,
                {weights.weight, weights.bias, weights.running_mean, weights.running_var, weights.num_batches_tracked,
                 weights.epsilon},
                terms.scale, terms.shift, terms.saved_statistics);
  return terms;
}

Tensors batch_norm_affine_backward(const BatchNormAffine& affine_gradient, double sample_count) {
  const auto channel_count = static_cast<int>(affine_gradient.scale.numel());
  const at::Tensor dsums = affine_gradient.saved_statistics.new_empty({2, channel_count});
  const at::Tensor dweight = affine_gradient.scale.new_empty({channel_count});
  launch_kernel(batch_norm_backward_kernel, make_launch_config(channel_count), channel_count,
                affine_gradient.scale.contiguous(), affine_gradient.shift.contiguous(),
                affine_gradient.saved_statistics, sample_count, dsums, dweight);
  return {dsums, dweight};
}

}  // namespace sed::cuda
