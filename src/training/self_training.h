#pragma once

#include "optim/lr_scheduler.h"
#include "training/objective.h"

namespace sed {

/// Stage 2's objective: fine-tunes the student on labels and pseudo-labels, and reduces the learning rate when the loss
/// on a held-out fold plateaus.
class SelfTraining : public Objective {
 public:
  /// If `validation_clips` is empty, the learning rate is never reduced on a plateau.
  SelfTraining(Stage2Settings settings, double beta, Clips validation_clips, BatchLoader loader,
               int64_t steps_per_epoch = 1);

  [[nodiscard]] ScheduleValues<double> compute_schedule(int64_t step, const TrainingHistory& history) const override;
  [[nodiscard]] Tensors compute_loss_terms(const Network& student, const Batch& batch,
                                           const ForwardContext& forward_context,
                                           const ScheduleValues<at::Tensor>& schedule) const override;
  [[nodiscard]] std::optional<double> compute_fold_loss(const Network& student) const override;
  [[nodiscard]] bool has_converged(const TrainingHistory& history) const override;

 private:
  Stage2Settings settings_;
  double beta_;
  Clips validation_clips_;
  BatchLoader loader_;
  LrScheduler lr_scheduler_;
};

}  // namespace sed
