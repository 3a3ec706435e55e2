#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace sed {

/// The input of a schedule. Schedules are pure functions of it, so they have no state to save in a checkpoint.
struct ScheduleInput {
  int64_t step = 1;                           // 1-based
  std::span<const double> validation_losses;  // one per completed epoch
};

/// The factor exp(-5(1 - t)²), where t = min(step / ramp_steps, 1).
struct SigmoidRampUp {
  int64_t ramp_steps;

  double operator()(const ScheduleInput& input) const;
};

/// The factor 1, then a linear decay towards 0 over the last `decay_fraction` of `total_steps`.
struct LinearDecay {
  int64_t total_steps;
  double decay_fraction;

  double operator()(const ScheduleInput& input) const;
};

/// The factor `factor` to the power of `count_plateaus(validation_losses, patience)`.
struct ReduceOnPlateau {
  double factor;
  int64_t patience;

  double operator()(const ScheduleInput& input) const;
};

/// Counts how often `losses` fails to improve for more than `patience` epochs, as PyTorch's ReduceLROnPlateau does.
int64_t count_plateaus(std::span<const double> losses, int64_t patience);

/// A base learning rate multiplied by a sequence of factors, like PyTorch's ChainedScheduler.
class LrScheduler {
 public:
  using Factor = std::function<double(const ScheduleInput&)>;

  LrScheduler(double base_learning_rate, std::vector<Factor> factors)
      : base_learning_rate_(base_learning_rate), factors_(std::move(factors)) {}

  [[nodiscard]] double compute_learning_rate(const ScheduleInput& input) const;

 private:
  double base_learning_rate_;
  std::vector<Factor> factors_;
};

}  // namespace sed
