#include "training/losses.h"

#include <ATen/ATen.h>

#include "support/support.h"
#include "training/self_training.h"

namespace sed {
namespace {

TEST(NamedLosses, WeakLossAppliesTagToRecordingRatherThanClip) {
  const auto compute_loss = [](double predicted, double tag, double clip_count) {
    const auto make_1x1_tensor = [](double value) { return at::full({1, 1}, value, at::kDouble); };
    const Batch batch{.global_counts = {.weak = 1},
                      .local_counts = {.weak = 1},
                      .clip_targets = make_1x1_tensor(tag),
                      .clip_mask = make_1x1_tensor(1),
                      .other_clip_tag_prior = make_1x1_tensor(tag * (1 - 1 / clip_count))};
    return weak_loss({.clip_probabilities = make_1x1_tensor(predicted)}, batch).item<double>();
  };
  EXPECT_NEAR(compute_loss(0.01, 1, 1), -std::log(0.01), 1e-12);
  EXPECT_NEAR(compute_loss(0, 1, 10), -std::log(0.9), 1e-12);
  EXPECT_LT(compute_loss(0.9, 1, 10), compute_loss(0.1, 1, 10));
  EXPECT_NEAR(compute_loss(0.9, 0, 10), -std::log(0.1), 1e-12);
}

TEST(MaskedBceLoss, RankContributionsSumToBceOfUnmaskedElements) {
  at::manual_seed(0);
  const at::Tensor probabilities = at::rand({5, 7, 3}, at::kDouble);
  const at::Tensor targets = at::rand_like(probabilities);
  const at::Tensor mask = at::rand_like(probabilities).lt(0.6);
  const auto compute_contribution = [&](int64_t first_row, int64_t end_row) {
    return masked_bce_loss(probabilities.slice(0, first_row, end_row), targets.slice(0, first_row, end_row),
                           mask.slice(0, first_row, end_row).to(at::kDouble), 5)
        .item<double>();
  };
  const at::Tensor expected_sum =
      at::binary_cross_entropy(probabilities.masked_select(mask), targets.masked_select(mask), {}, at::Reduction::Sum);
  EXPECT_NEAR(compute_contribution(0, 2) + compute_contribution(2, 5), expected_sum.item<double>() / (5 * 7 * 3),
              1e-12);
}

TEST(BootstrapLoss, MixesPredictionIntoTargetsOfUnannotatedFrames) {
  const at::Tensor predicted = at::full({1, 2, 1}, 0.8, at::kDouble);
  const Batch batch{.global_counts = {.strong = 1},
                    .frame_targets = at::ones_like(predicted),
                    .frame_mask = at::tensor({1.0, 0.0}, at::kDouble).view({1, 2, 1})};
  const double mixed_target = 0.7 + 0.3 * 0.8;
  EXPECT_NEAR(bootstrap_loss(predicted, batch, 0.7).item<double>(),
              -(std::log(0.8) + mixed_target * std::log(0.8) + (1 - mixed_target) * std::log(0.2)) / 2, 1e-12);
}

TEST(BootstrapLoss, IsNanForNanPrediction) {
  const at::Tensor predicted = at::tensor({0.8, double{NAN}}, at::kDouble).view({1, 2, 1});
  const Batch batch{.global_counts = {.strong = 1},
                    .frame_targets = at::ones_like(predicted),
                    .frame_mask = at::zeros_like(predicted)};
  EXPECT_TRUE(std::isnan(bootstrap_loss(predicted, batch, 0.7).item<double>()));
}

TEST(Plateaus, ReduceLearningRateThenSignalConvergence) {
  const SelfTraining objective({.plateau_patience = 1, .plateau_reductions = 2}, 1, {}, {});
  TrainingHistory history;
  std::vector<double> learning_rates;
  for (const double loss : {3, 2, 2, 2, 1, 4, 4}) {
    EXPECT_FALSE(objective.has_converged(history));
    learning_rates.push_back(std::round(1e4 * objective.compute_schedule(1, history).learning_rate));
    history.push_back({.fold_loss = loss});
  }
  EXPECT_THAT(learning_rates, ElementsAre(10, 10, 10, 10, 1, 1, 1));
  EXPECT_TRUE(objective.has_converged(history));
}

}  // namespace
}  // namespace sed
