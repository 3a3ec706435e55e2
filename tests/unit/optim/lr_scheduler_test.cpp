#include "optim/lr_scheduler.h"

#include <cmath>

#include "support/support.h"

namespace sed {
namespace {

TEST(LrScheduler, RampUpSaturatesAtOne) {
  EXPECT_DOUBLE_EQ(SigmoidRampUp{10}({0}), std::exp(-5));
  EXPECT_DOUBLE_EQ(SigmoidRampUp{10}({5}), std::exp(-1.25));
  EXPECT_EQ(SigmoidRampUp{10}({11}), 1);
  EXPECT_EQ(SigmoidRampUp{0}({1}), 1);
}

TEST(LrScheduler, MultipliesBaseLearningRateByEveryFactor) {
  const LrScheduler scheduler(2, {SigmoidRampUp{32}, LinearDecay{.total_steps = 20, .decay_fraction = 0.5},
                                  ReduceOnPlateau{.factor = 0.1, .patience = 1}});
  const std::vector<double> losses = {3, 2, 2, 2};
  EXPECT_NEAR(scheduler.compute_learning_rate({.step = 16}), 2 * std::exp(-1.25) * 0.5, 1e-15);
  EXPECT_NEAR(scheduler.compute_learning_rate({.step = 16, .validation_losses = losses}),
              2 * std::exp(-1.25) * 0.5 * 0.1, 1e-15);
}

}  // namespace
}  // namespace sed
