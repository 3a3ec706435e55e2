#include "optim/optimizer.h"

#include <ATen/ATen.h>

#include "parity/model_fixtures.h"

namespace sed {
namespace {

ParameterStore make_random_parameter_store() {
  ParameterStore store;
  store.register_parameter("conv.bias", {5}, 0);
  store.register_parameter("conv.weight", {5, 2, 3, 3}, 0);
  store.register_parameter("frame_head.weight", {3, 7}, 0);
  store.register_parameter("linear.bias", {7}, 0);
  store.register_parameter("linear.weight", {7, 5}, 0);
  store.allocate(at::kDouble);
  at::manual_seed(0);
  store.flat_parameters().normal_();
  return store;
}

StepScalars make_step_scalars(double learning_rate, int step, bool found_non_finite = false) {
  return {at::scalar_tensor(learning_rate, at::kDouble), at::scalar_tensor(step, at::kDouble),
          at::scalar_tensor(found_non_finite, at::kBool)};
}

/// Computes Muon's Newton-Schulz iteration as a polynomial of each singular value of `matrix`.
at::Tensor orthogonalise_by_svd(const at::Tensor& matrix) {
  auto [left, singular_values, right] = at::linalg_svd(matrix, false);
  singular_values = singular_values / singular_values.norm();
  for (int i = 0; i < 5; ++i)
    singular_values = 3.4445 * singular_values - 4.775 * singular_values.pow(3) + 2.0315 * singular_values.pow(5);
  return (left * singular_values).mm(right);
}

/// Returns the update of one parameter for a learning rate of 1, from the equations of the Adam and Muon papers.
at::Tensor compute_reference_update(const ParameterGroup& group, const std::vector<at::Tensor>& gradient_history) {
  const at::Tensor& gradient = gradient_history.back();
  at::Tensor momentum = at::zeros_like(gradient);
  at::Tensor second_moment = at::zeros_like(gradient);
  for (const at::Tensor& past_gradient : gradient_history) {
    momentum = 0.9 * momentum + past_gradient;
    second_moment = 0.999 * second_moment + 0.001 * past_gradient.square();
  }
  if (group.optimizer_type == OptimizerType::kMuon) {
    const at::Tensor matrix = (gradient + 0.9 * momentum).flatten(1);
    return orthogonalise_by_svd(matrix).view(gradient.sizes()) * group.muon_scale *
           std::sqrt(std::max(matrix.size(0), matrix.size(1)));
  }
  const auto step = static_cast<double>(gradient_history.size());
  return 0.1 * momentum / (1 - std::pow(0.9, step)) / ((second_moment / (1 - std::pow(0.999, step))).sqrt() + 1e-8);
}

/// The parameter is the optimiser of the second and third groups.
class OptimizerTest : public testing::TestWithParam<OptimizerType> {
 protected:
  /// The first group is not contiguous in the flat layout.
  static std::vector<ParameterGroup> make_groups() {
    return {{.parameter_names = {"conv.bias", "linear.bias"}, .learning_rate_scale = 2, .weight_decay = 0.05},
            {.parameter_names = {"conv.weight", "linear.weight"},
             .optimizer_type = GetParam(),
             .learning_rate_scale = 0.5,
             .weight_decay = 0.2,
             .muon_scale = 0.3},
            {.parameter_names = {"frame_head.weight"},
             .optimizer_type = GetParam(),
             .learning_rate_scale = 0,
             .weight_decay = 0.1}};
  }
};
INSTANTIATE_TEST_SUITE_P(, OptimizerTest, testing::Values(OptimizerType::kAdam, OptimizerType::kMuon),
                         [](const auto& test) { return test.param == OptimizerType::kAdam ? "Adam" : "Muon"; });

TEST_P(OptimizerTest, EachGroupMatchesReferenceEquations) {
  const ParameterStore store = make_random_parameter_store();
  const NamedTensors expected = store.split_by_parameter(store.flat_parameters().clone());
  const auto optimizer = make_optimizer(store, make_groups());
  std::map<std::string, std::vector<at::Tensor>> gradient_histories;
  for (int step = 1; step <= 3; ++step) {
    const at::Tensor gradients = at::randn_like(store.flat_parameters());
    optimizer->step(gradients, make_step_scalars(0.01 * step, step));
    for (const auto& [name, gradient] : store.split_by_parameter(gradients))
      gradient_histories[name].push_back(gradient);
    for (const ParameterGroup& group : make_groups()) {
      const double learning_rate = 0.01 * step * group.learning_rate_scale;
      for (const std::string& name : group.parameter_names) {
        expected.at(name)
            .mul_(1 - learning_rate * group.weight_decay)
            .sub_(compute_reference_update(group, gradient_histories.at(name)), learning_rate);
      }
    }
  }
  expect_within_tolerance("weights", compute_max_abs_difference(store.state_dict(), expected), 1e-10);
  EXPECT_TRUE(store.named_parameters().at("frame_head.weight").equal(expected.at("frame_head.weight")));
}

TEST_P(OptimizerTest, NonFiniteStepChangesNeitherParametersNorState) {
  const ParameterStore store = make_random_parameter_store();
  const at::Tensor initial_parameters = store.flat_parameters().clone();
  const auto optimizer = make_optimizer(store, make_groups());
  optimizer->step(at::full_like(initial_parameters, NAN), make_step_scalars(0.01, 1, /*found_non_finite=*/true));
  EXPECT_TRUE(store.flat_parameters().equal(initial_parameters));
  const NamedTensors state = optimizer->state_dict();
  for (const auto& entry : store.named_parameters()) {
    EXPECT_FALSE(state.at("adam.first_moment." + entry.first).any().item<bool>()) << entry.first;
    EXPECT_FALSE(state.at("adam.second_moment." + entry.first).any().item<bool>()) << entry.first;
  }
}

TEST(ParameterGroups, MuonGetsMatricesExceptHeads) {
  const auto groups = make_parameter_groups(make_random_parameter_store(), {.scale = 0.3, .weight_decay = 0.2});
  ASSERT_EQ(groups.size(), 2);
  EXPECT_THAT(groups[0].parameter_names, ElementsAre("conv.bias", "frame_head.weight", "linear.bias"));
  EXPECT_EQ(groups[0].weight_decay, 0);
  EXPECT_THAT(groups[1].parameter_names, ElementsAre("conv.weight", "linear.weight"));
  EXPECT_EQ(groups[1].optimizer_type, OptimizerType::kMuon);
  EXPECT_EQ(groups[1].weight_decay, 0.2);
  EXPECT_EQ(groups[1].muon_scale, 0.3);
}

TEST(ParameterGroups, DefaultGroupIsOneFlatRange) {
  const ParameterStore store = make_random_parameter_store();
  EXPECT_THAT(store.find_flat_ranges(make_parameter_groups(store, {}).front().parameter_names),
              ElementsAre(testing::FieldsAre(0, store.flat_parameters().numel())));
}

TEST(ParameterGroups, UnknownOrRepeatedNameIsRejected) {
  const ParameterStore store = make_random_parameter_store();
  const ParameterGroup unknown{.parameter_names = {"conv.gain"}};
  const ParameterGroup repeated{.parameter_names = {"conv.bias"}};
  EXPECT_THAT([&] { make_optimizer(store, {unknown}); },
              testing::ThrowsMessage<std::exception>(HasSubstr("no parameter named conv.gain")));
  EXPECT_THAT(([&] { make_optimizer(store, {repeated, repeated}); }),
              testing::ThrowsMessage<std::exception>(HasSubstr("conv.bias is in several groups")));
}

}  // namespace
}  // namespace sed
