#pragma once

#include <map>
#include <string>
#include <vector>

#include "data/batch.h"
#include "models/network.h"
#include "results/history.h"

namespace sed {

/// The hyperparameters that vary per step. They are computed as doubles and passed to the step as device scalars.
template <class Number>
struct ScheduleValues {
  Number learning_rate{};
  Number consistency_weight{};
  Number ema_weight{};  // the student's weight in the teacher's EMA update: 1 - decay
};

/// The loss, schedule and hooks of one training stage. Step numbers are 1-based.
class Objective {
 public:
  Objective() = default;
  Objective(const Objective&) = delete;
  Objective& operator=(const Objective&) = delete;
  virtual ~Objective() = default;

  [[nodiscard]] virtual ScheduleValues<double> compute_schedule(int64_t step, const TrainingHistory& history) const = 0;

  /// The first term is the loss that is minimised. The other terms are only logged.
  [[nodiscard]] virtual std::vector<std::string> get_loss_names() const { return {"loss"}; }

  /// Returns this rank's contribution to each loss term. `compute_loss_terms` and `on_optimizer_step` may be captured
  /// in a CUDA graph, so they must not read values from the device.
  [[nodiscard]] virtual Tensors compute_loss_terms(const Network& student, const Batch& batch,
                                                   const ForwardContext& forward_context,
                                                   const ScheduleValues<at::Tensor>& schedule) const = 0;
  virtual void on_optimizer_step(const Network& /*student*/, const ScheduleValues<at::Tensor>& /*schedule*/) {}

  /// Returns the objective's other networks, by name. They are verified, evaluated and saved like the student.
  [[nodiscard]] virtual std::map<std::string, const Network*> get_auxiliary_models() const { return {}; }

  /// Returns the loss on the objective's held-out fold, or nullopt if it has none. Called after each epoch.
  [[nodiscard]] virtual std::optional<double> compute_fold_loss(const Network& /*student*/) const {
    return std::nullopt;
  }
  [[nodiscard]] virtual bool has_converged(const TrainingHistory& /*history*/) const { return false; }
};

}  // namespace sed
