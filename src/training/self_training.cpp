#include "training/self_training.h"

#include <ATen/ops/zeros.h>

#include "training/evaluation.h"
#include "training/losses.h"

namespace sed {
namespace {

std::vector<double> get_fold_losses(const TrainingHistory& history) {
  std::vector<double> losses;
  for (const EpochRecord& record : history) {
    if (record.fold_loss) losses.push_back(*record.fold_loss);
  }
  return losses;
}

}  // namespace

SelfTraining::SelfTraining(Stage2Settings settings, double beta, Clips validation_clips, BatchLoader loader,
                           int64_t steps_per_epoch)
    : settings_(std::move(settings)),
      beta_(beta),
      validation_clips_(std::move(validation_clips)),
      loader_(std::move(loader)),
      lr_scheduler_(settings_.learning_rate, {ReduceOnPlateau{settings_.plateau_factor, settings_.plateau_patience},
                                              LinearDecay{settings_.epochs * steps_per_epoch, settings_.cool_down}}) {}

ScheduleValues<double> SelfTraining::compute_schedule(int64_t step, const TrainingHistory& history) const {
  return {.learning_rate = lr_scheduler_.compute_learning_rate({step, get_fold_losses(history)})};
}

Tensors SelfTraining::compute_loss_terms(const Network& student, const Batch& batch,
                                         const ForwardContext& forward_context,
                                         const ScheduleValues<at::Tensor>& /*schedule*/) const {
  const Prediction student_prediction = student(batch.log_mel, forward_context);
  const at::Tensor bootstrap = bootstrap_loss(student_prediction.frame_probabilities, batch, beta_);
  return {settings_.weak_weight > 0 ? bootstrap + settings_.weak_weight * weak_loss(student_prediction, batch)
                                    : bootstrap};
}

std::optional<double> SelfTraining::compute_fold_loss(const Network& student) const {
  if (validation_clips_.empty()) return std::nullopt;
  const at::Tensor loss_sum = at::zeros({}, loader_.options.dtype(at::kDouble));
  for (const std::span<const Clip> clips : make_inference_batches(validation_clips_, student.context())) {
    const Batch batch = loader_.load_batch(clips);
    const at::Tensor scores = student.predict_frame_scores(batch.log_mel, {}, InferencePrecision::kTraining);
    loss_sum.add_(bootstrap_loss(scores, batch, beta_), std::ssize(clips));
  }
  return loss_sum.item<double>() / static_cast<double>(validation_clips_.size());
}

bool SelfTraining::has_converged(const TrainingHistory& history) const {
  return count_plateaus(get_fold_losses(history), settings_.plateau_patience) >= settings_.plateau_reductions;
}

}  // namespace sed
