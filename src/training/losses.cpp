#include "training/losses.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/binary_cross_entropy.h>
#include <ATen/ops/ones_like.h>

namespace sed {
namespace {

/// Returns this rank's contribution to the mean of `values`, [local clips, ...], over `global_clip_count` clips.
at::Tensor compute_partial_mean(const at::Tensor& values, int64_t global_clip_count) {
  return values.sum() / std::max<int64_t>(global_clip_count * c10::multiply_integers(values.sizes().slice(1)), 1);
}

/// LibTorch's binary cross-entropy would throw on NaN, on one rank only, so NaN is replaced here. It still reaches the
/// gradients, which every rank checks.
at::Tensor clamp_to_probability(const at::Tensor& values) { return values.nan_to_num().clamp(0, 1); }

}  // namespace

at::Tensor masked_bce_loss(const at::Tensor& probabilities, const at::Tensor& targets, const at::Tensor& mask,
                           int64_t global_clip_count) {
  const at::Tensor losses = at::binary_cross_entropy(clamp_to_probability(probabilities), clamp_to_probability(targets),
                                                     {}, at::Reduction::None);
  return compute_partial_mean(losses * mask, global_clip_count);
}

at::Tensor strong_loss(const Prediction& student, const Batch& batch) {
  return masked_bce_loss(student.frame_probabilities, batch.frame_targets, batch.frame_mask,
                         batch.global_counts.strong);
}

// A tag applies to a whole recording. For one of its n clips, the other clips contain the sound with prior probability
// 1 - 1/n, so a clip without the sound has a small loss. For n = 1 and for negative tags, this is ordinary binary
// cross-entropy.
at::Tensor weak_loss(const Prediction& student, const Batch& batch) {
  const at::Tensor& prior = batch.other_clip_tag_prior;
  return masked_bce_loss(prior + (1 - prior) * student.clip_probabilities, batch.clip_targets, batch.clip_mask,
                         batch.global_counts.weak);
}

at::Tensor consistency_loss(const Prediction& student, const Prediction& teacher, const Batch& batch) {
  return compute_partial_mean((student.frame_probabilities - teacher.frame_probabilities).square(),
                              batch.global_counts.get_total()) +
         compute_partial_mean((student.clip_probabilities - teacher.clip_probabilities).square(),
                              batch.global_counts.get_total());
}

// The prediction in the target is not detached: if it were, β would only rescale the gradient.
at::Tensor bootstrap_loss(const at::Tensor& frame_probabilities, const Batch& batch, double beta) {
  const at::Tensor predicted = frame_probabilities.clamp(1e-7, 1 - 1e-7);
  const at::Tensor prediction_weights = (1 - beta) * (1 - batch.frame_mask);
  const at::Tensor loss = masked_bce_loss(predicted, batch.frame_targets.lerp(predicted, prediction_weights),
                                          at::ones_like(predicted), batch.global_counts.get_total());
  return loss + 0 * predicted.detach().sum();  // propagates NaN, because the fold loss has no gradients to check
}

}  // namespace sed
