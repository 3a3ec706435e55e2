#include "ops/batch_norm.h"

#include <ATen/core/grad_mode.h>

#include "ops/autograd_function.h"
#include "ops/dispatch.h"

namespace sed {
namespace {

/// Maps the gradients of each batch norm's scale and shift to those of its channel sums, weight and bias.
Tensors backward(const Tensors& gradients, const Tensors& statistics, double sample_count,
                 const AllReducer& all_reduce) {
  Tensors input_gradients;
  Tensors dsums;
  for (size_t i = 0; i < statistics.size(); ++i) {
    const BatchNormAffine affine_gradient{gradients[2 * i], gradients[2 * i + 1], statistics[i]};
    const Tensors local_gradients = select_kernel(affine_gradient.scale, reference::batch_norm_affine_backward,
                                                  reference::batch_norm_affine_backward,
                                                  cuda::batch_norm_affine_backward)(affine_gradient, sample_count);
    input_gradients.insert(input_gradients.end(), {local_gradients[0], local_gradients[1], affine_gradient.shift});
    dsums.push_back(local_gradients[0]);
  }
  if (all_reduce) all_reduce(dsums);  // every rank's loss depends on the sums
  return input_gradients;
}

}  // namespace

std::vector<DeferredAffine> apply_batch_norms(const std::vector<BatchNormInput>& norm_inputs,
                                              const std::optional<GlobalBatch>& batch) {
  const at::Tensor& first_weight = norm_inputs.front().weights.weight;
  const bool needs_autograd = !batch && at::GradMode::is_enabled();
  const auto compute_affine =
      needs_autograd ? reference::compute_batch_norm_affine
                     : select_kernel(first_weight, reference::compute_batch_norm_affine,
                                     reference::compute_batch_norm_affine, cuda::compute_batch_norm_affine);
  const at::Tensor& values = norm_inputs.front().x.values;
  const auto sample_count = static_cast<double>(batch ? batch->clip_count * values.size(2) * values.size(3) : 0);

  Tensors sums(norm_inputs.size());
  if (batch) {
    std::ranges::transform(norm_inputs, sums.begin(),
                           [](const BatchNormInput& input) { return input.x.channel_sums.detach().contiguous(); });
    if (batch->all_reduce) batch->all_reduce(sums);
  }
  Tensors inputs;
  Tensors outputs;
  Tensors statistics;
  for (const auto& [x, weights] : norm_inputs) {
    const BatchNormAffine affine = compute_affine(sums[statistics.size()], sample_count, weights);
    inputs.insert(inputs.end(), {x.channel_sums, weights.weight, weights.bias});
    outputs.insert(outputs.end(), {affine.scale, affine.shift});
    statistics.push_back(affine.saved_statistics);
  }
  if (batch) {
    outputs = attach_multi_output_backward(
        outputs, inputs, statistics,
        [sample_count, all_reduce = batch->all_reduce](const Tensors& gradients, const Tensors& saved) {
          return backward(gradients, saved, sample_count, all_reduce);
        });
  }
  std::vector<DeferredAffine> results;
  results.reserve(norm_inputs.size());
  for (size_t i = 0; i < norm_inputs.size(); ++i)
    results.push_back({.values = norm_inputs[i].x.values,
                       .scale = outputs[2 * i],
                       .shift = outputs[2 * i + 1],
                       .full_precision_values = norm_inputs[i].x.full_precision_values});
  return results;
}

}  // namespace sed
