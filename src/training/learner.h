#pragma once

#include <memory>

#include "optim/optimizer.h"
#include "runtime/cuda_graph_runner.h"
#include "training/gradient_reducer.h"
#include "training/objective.h"

namespace sed {

/// A student network with its objective and optimiser. Implements the training step, which `bench` also times.
class Learner {
 public:
  Learner(Network student, std::unique_ptr<Objective> objective, ProcessGroup group, RngKey rng_key,
          const MuonSettings& muon_settings = {});

  /// A training step that is queued on the device and may not have completed.
  struct PendingStep {
    int64_t step;
    double learning_rate;
    AsyncHostCopy statistics;  // the loss terms, followed by the maximum absolute gradient
  };

  /// Queues one training step without synchronising with the GPU. Every batch must have the same clip counts.
  [[nodiscard]] PendingStep enqueue_step(const Batch& batch, int64_t step, const TrainingHistory& history);

  /// Waits for `pending_step` and returns its global loss terms. If a loss or gradient is not finite, the student is
  /// unchanged and every rank throws.
  NamedLosses wait_for_losses(const PendingStep& pending_step) const;  // NOLINT(*-nodiscard)

  [[nodiscard]] const Network& student() const { return student_; }
  [[nodiscard]] const Objective& objective() const { return *objective_; }
  [[nodiscard]] const ProcessGroup& group() const { return group_; }

  /// Returns the student and the objective's auxiliary networks, by name.
  [[nodiscard]] std::map<std::string, const Network*> get_networks() const;

  /// State dicts for a checkpoint, with prefixes such as "student." and "adam.". The tensors are not copies.
  [[nodiscard]] NamedTensors network_state_dict() const;
  [[nodiscard]] NamedTensors optimizer_state_dict() const { return optimizer_->state_dict(); }

  /// Returns the all-reduced gradients of the last step, by parameter name.
  [[nodiscard]] NamedTensors named_gradients() const {
    return student_.parameter_store().split_by_parameter(gradient_reducer_.flat_gradients());
  }

 private:
  /// Runs the forward pass, backward pass and optimiser update, all capturable in a CUDA graph. Returns the tensor for
  /// `PendingStep::statistics`.
  at::Tensor forward_backward_update(const Batch& batch, const PerClipRng& rng, const at::Tensor& step,
                                     const ScheduleValues<at::Tensor>& schedule);

  Network student_;
  std::unique_ptr<Objective> objective_;
  ProcessGroup group_;
  RngKey rng_key_;
  GradientReducer gradient_reducer_;
  std::unique_ptr<Optimizer> optimizer_;
  CudaGraphRunner graph_runner_;  // declared after `group_`, whose collectives it captures
};

}  // namespace sed
