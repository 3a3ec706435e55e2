#include <ATen/ATen.h>

#include "parity/model_fixtures.h"
#include "support/support.h"
#include "training/learner.h"
#include "training/self_training.h"

namespace sed {
namespace {

/// The parameter is the training stage.
class LearnerParityTest : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(, LearnerParityTest, testing::Values(1, 2));

TEST_P(LearnerParityTest, MatchesPyTorchForTenSteps) {
  const TemporaryDirectory directory;
  run_oracle({"ten_steps", directory / "a", std::to_string(GetParam())});
  const NamedTensors expected = read_safetensors(directory / "a").tensors;
  Network student({.model = {.dropout = 0}, .classes = StringList(10)}, {.precision = Precision::kFp64});
  copy_tensors(extract_by_prefix("weights.", expected), student.parameter_store().state_dict(), "the reference");
  Learner learner = make_stage_learner(GetParam(), std::move(student));
  std::vector<double> losses(10);
  for (int i = 0; i < 10; ++i)
    losses[i] = learner
                    .wait_for_losses(learner.enqueue_step(
                        make_five_clip_batch(expected.at("x")[i], expected.at("labels")[i]), i + 1, {}))
                    .front()
                    .second;

  expect_within_tolerance("losses", compute_max_abs_difference(at::tensor(losses, at::kDouble), expected.at("losses")),
                          1e-6);
  expect_within_tolerance(
      "gradients", compute_max_abs_difference(learner.named_gradients(), extract_by_prefix("gradients.", expected)),
      1e-6);
  for (const auto& [name, network] : learner.get_networks()) {
    expect_within_tolerance(
        name,
        compute_max_abs_difference(network->parameter_store().state_dict(), extract_by_prefix(name + '.', expected)),
        1e-6);
  }
}

TEST(PlateauParity, CountsMatchPyTorch) {
  StringList arguments = {"plateaus", "3"};
  std::vector<double> losses;
  Json actual;
  for (int epoch = 0; epoch < 80; ++epoch) {
    losses.push_back(RngKey(epoch).uniform(1, 1.002) - 3e-5 * epoch);
    arguments.push_back(format_string("{}", losses.back()));
    actual.push_back(count_plateaus(losses, 3));
  }
  EXPECT_GT(actual.back(), 5);
  EXPECT_EQ(actual, Json::parse(run_oracle(arguments).stdout_text));
}

}  // namespace
}  // namespace sed
