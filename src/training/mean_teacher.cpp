#include "training/mean_teacher.h"

#include <ATen/TensorOperators.h>

#include "data/teacher_noise.h"
#include "training/lockstep.h"
#include "training/losses.h"

namespace sed {

MeanTeacher::MeanTeacher(const Network& student, Stage1Settings settings, int64_t steps_per_epoch)
    : teacher_(student.clone()),
      settings_(std::move(settings)),
      ramp_up_{settings_.ramp_epochs * steps_per_epoch},
      lr_scheduler_(settings_.learning_rate,
                    {ramp_up_, LinearDecay{settings_.epochs * steps_per_epoch, settings_.cool_down}}) {}

// The teacher runs in training mode, with its own dropout masks and batch-norm statistics.
Prediction MeanTeacher::forward_teacher(const Batch& batch, ForwardContext forward_context) const {
  forward_context.dropout = forward_context.get_layer_dropout("teacher");
  return teacher_(add_teacher_noise(batch.log_mel, settings_, forward_context.get_layer_dropout("noise").rng),
                  forward_context);
}

Tensors MeanTeacher::compute_loss_terms(const Network& student, const Batch& batch,
                                        const ForwardContext& forward_context,
                                        const ScheduleValues<at::Tensor>& schedule) const {
  Prediction teacher_prediction;
  Prediction student_prediction;
  // A thread has one cuDNN handle, and cuDNN's GRU forks onto that handle's internal streams. The teacher therefore
  // gets a separate stream only if the network uses this project's CUDA GRU kernel.
  const StreamRole teacher_stream =
      uses_cuda_gru(batch.log_mel, student.spec().model.width) ? StreamRole::kTeacher : StreamRole::kMain;
  run_in_lockstep(
      forward_context.global_batch.value_or(GlobalBatch()).all_reduce, batch.log_mel.device(), teacher_stream,
      [&](const AllReducer& all_reduce) {
        teacher_prediction = forward_teacher(batch, forward_context.with_all_reducer(all_reduce));
      },
      [&](const AllReducer& all_reduce) {
        student_prediction = student(batch.log_mel, forward_context.with_all_reducer(all_reduce));
      });
  const at::Tensor strong = strong_loss(student_prediction, batch);
  const at::Tensor weak = weak_loss(student_prediction, batch);
  const at::Tensor consistency = consistency_loss(student_prediction, teacher_prediction, batch);
  return {strong + weak + schedule.consistency_weight * consistency, strong, weak, consistency};
}

ScheduleValues<double> MeanTeacher::compute_schedule(int64_t step, const TrainingHistory& /*history*/) const {
  const double ema_decay = std::min(1 - 1 / static_cast<double>(step + 1), settings_.ema_decay);
  return {.learning_rate = lr_scheduler_.compute_learning_rate({step}),
          .consistency_weight = settings_.consistency_weight * ramp_up_({step}),
          .ema_weight = 1 - ema_decay};
}

void MeanTeacher::on_optimizer_step(const Network& student, const ScheduleValues<at::Tensor>& schedule) {
  teacher_.parameter_store().flat_parameters().lerp_(student.parameter_store().flat_parameters(), schedule.ema_weight);
}

}  // namespace sed
