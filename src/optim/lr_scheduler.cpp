#include "optim/lr_scheduler.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace sed {

double SigmoidRampUp::operator()(const ScheduleInput& input) const {
  const double t = input.step >= ramp_steps ? 1 : static_cast<double>(input.step) / static_cast<double>(ramp_steps);
  return std::exp(-5 * (1 - t) * (1 - t));
}

double LinearDecay::operator()(const ScheduleInput& input) const {
  if (decay_fraction == 0) return 1;
  const double remaining_fraction =
      static_cast<double>(total_steps - input.step + 1) / static_cast<double>(total_steps);
  return std::min(remaining_fraction / decay_fraction, 1.0);
}

double ReduceOnPlateau::operator()(const ScheduleInput& input) const {
  return std::pow(factor, count_plateaus(input.validation_losses, patience));
}

int64_t count_plateaus(std::span<const double> losses, int64_t patience) {
  constexpr double kMinRelativeImprovement = 1e-4;
  double best_loss = std::numeric_limits<double>::infinity();
  int64_t bad_epoch_count = 0;
  int64_t plateau_count = 0;
  for (const double loss : losses) {
    if (loss < best_loss * (1 - kMinRelativeImprovement)) {
      best_loss = loss;
      bad_epoch_count = 0;
    } else if (++bad_epoch_count > patience) {
      ++plateau_count;
      bad_epoch_count = 0;
    }
  }
  return plateau_count;
}

double LrScheduler::compute_learning_rate(const ScheduleInput& input) const {
  double learning_rate = base_learning_rate_;
  for (const Factor& factor : factors_) learning_rate *= factor(input);
  return learning_rate;
}

}  // namespace sed
