#pragma once

#include "optim/lr_scheduler.h"
#include "training/objective.h"

namespace sed {

/// Stage 1's objective: supervised losses, plus a consistency loss against a teacher whose parameters are an
/// exponential moving average (EMA) of the student's.
class MeanTeacher : public Objective {
 public:
  MeanTeacher(const Network& student, Stage1Settings settings, int64_t steps_per_epoch);

  [[nodiscard]] ScheduleValues<double> compute_schedule(int64_t step, const TrainingHistory& history) const override;
  [[nodiscard]] std::vector<std::string> get_loss_names() const override {
    return {"loss", "strong_loss", "weak_loss", "consistency_loss"};
  }
  [[nodiscard]] Tensors compute_loss_terms(const Network& student, const Batch& batch,
                                           const ForwardContext& forward_context,
                                           const ScheduleValues<at::Tensor>& schedule) const override;
  void on_optimizer_step(const Network& student, const ScheduleValues<at::Tensor>& schedule) override;
  [[nodiscard]] std::map<std::string, const Network*> get_auxiliary_models() const override {
    return {{"teacher", &teacher_}};
  }

 private:
  [[nodiscard]] Prediction forward_teacher(const Batch& batch, ForwardContext forward_context) const;

  Network teacher_;
  Stage1Settings settings_;
  SigmoidRampUp ramp_up_;  // of both the learning rate and the consistency weight
  LrScheduler lr_scheduler_;
};

}  // namespace sed
