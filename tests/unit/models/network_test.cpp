#include "models/network.h"

#include <ATen/ATen.h>

#include "models/model_file.h"
#include "nn/dynamic_conv.h"
#include "parity/model_fixtures.h"
#include "support/gpu.h"
#include "training/learner.h"
#include "training/self_training.h"

namespace sed {
namespace {

class ArchitectureTest : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(, ArchitectureTest, testing::ValuesIn(list_network_names()), get_network_test_name);

// Bounds each parameter's relative gradient error separately, so that large tensors cannot mask a small one.
//
// A ReLU that fp32 rounding flips changes a gradient by about 1e-3. In light_fdy's attention branches, which have few
// activations, it changes it by up to 0.1. There the bound applies to each parameter's median over three fixed inputs.
void expect_reference_gradients(const ModelSettings& model, int64_t frame_count, const ExecutionContext& context) {
  const ModelSpec spec{
      .features = {.bands = find_architecture(model.network).mel_bin_count}, .model = model, .classes = StringList(3)};
  const int input_count = model.network == "light_fdy" ? 3 : 1;
  std::map<std::string, std::vector<double>> errors_by_parameter;
  for (int seed = 0; seed < input_count; ++seed) {
    at::manual_seed(seed);
    const at::Tensor x = at::randn({3, frame_count, spec.features.bands});
    const NamedTensors actual = compute_test_gradients(make_random_network(spec, 0, context), x, 0.1);
    for (const auto& [name, expected] :
         compute_test_gradients(make_random_network(spec, 0, {.precision = Precision::kFp64}), x, 0.1)) {
      const auto error = ((actual.at(name) - expected).norm() / (expected.norm() + 0.01)).item<double>();
      ASSERT_TRUE(std::isfinite(error)) << name << ", seed " << seed;
      errors_by_parameter[name].push_back(error);
    }
  }
  ASSERT_FALSE(errors_by_parameter.empty());
  double max_median_error = 0;
  for (auto& [name, errors] : errors_by_parameter) {
    std::ranges::sort(errors);
    max_median_error = std::max(max_median_error, errors[errors.size() / 2]);
  }
  expect_within_tolerance("gradients, relative", max_median_error, 0.02);
}

TEST_P(ArchitectureTest, EncoderMatchesItsDeclaredShapeAndBlockCount) {
  const Architecture& architecture = find_architecture(GetParam());
  ParameterStore parameter_store;
  const std::unique_ptr<Encoder> encoder = architecture.make_encoder(ParameterScope(parameter_store), {.width = 32});
  parameter_store.allocate(at::kFloat);
  size_t hook_call_count = 0;
  const auto count_hook_call = [&](size_t block_index, const at::Tensor& output) {
    EXPECT_EQ(block_index, hook_call_count++);
    return output;
  };
  const at::Tensor embeddings =
      encoder->forward(at::zeros({2, 35, architecture.mel_bin_count}), {.block_hook = count_hook_call});
  EXPECT_EQ(embeddings.sizes().vec(),
            (std::vector<int64_t>{2, 35 / architecture.time_pooling, encoder->channel_count()}));
  EXPECT_EQ(hook_call_count, encoder->block_count());
}

TEST(ArchitectureRegistry, NamesAreSortedAndUnique) {
  const StringList names = list_network_names();
  ASSERT_FALSE(names.empty());
  EXPECT_TRUE(std::ranges::adjacent_find(names, std::greater_equal()) == names.end());
}

TEST_P(ArchitectureTest, CpuKernelGradientsMatchReference) {
  expect_reference_gradients({.network = GetParam(), .width = 32}, 83, {});
}

TEST_P(ArchitectureTest, GpuOutputsAndGradientsMatchReference) {
  SKIP_WITHOUT_ANY_GPU();
  at::manual_seed(0);
  const ModelSpec spec{.features = {.bands = find_architecture(GetParam()).mel_bin_count},
                       .model = {.network = GetParam()},
                       .classes = StringList(3)};
  const at::Tensor x = at::randn({2, 35, spec.features.bands});
  const at::Tensor expected = make_random_network(spec, 0, {.precision = Precision::kFp64}).predict_frame_scores(x);
  for (const bool cuda_kernels : {false, true}) {
    const ExecutionContext context = make_gpu_context({.cuda_kernels = cuda_kernels});
    expect_reference_gradients(spec.model, 35, context);
    expect_within_tolerance(
        "scores",
        compute_max_abs_difference(
            make_random_network(spec, 0, context).predict_frame_scores(x.to(context.device)).cpu(), expected),
        1e-5);
  }
}

TEST_P(ArchitectureTest, OverfitsFourClips) {
  at::manual_seed(0);
  const ModelSpec spec{.features = {.clip_seconds = 0.51, .bands = find_architecture(GetParam()).mel_bin_count},
                       .model = {.network = GetParam(), .width = 32, .dropout = 0},
                       .classes = StringList(3)};
  const Batch batch{.global_counts = {4},
                    .local_counts = {4},
                    .log_mel = at::randn({4, spec.features.get_frame_count(), spec.features.bands}),
                    .frame_targets = at::rand({4, spec.get_frame_grid().frames_per_clip, 3}).round(),
                    .frame_mask = at::ones({4, spec.get_frame_grid().frames_per_clip, 3})};
  Learner learner(make_random_network(spec, 0),
                  std::make_unique<SelfTraining>(Stage2Settings{.learning_rate = 0.005}, 1, Clips(), BatchLoader()),
                  ProcessGroup(), RngKey(0));
  double loss = 1;
  for (int step = 1; step <= 300 && loss > 0.02; ++step)
    loss = learner.wait_for_losses(learner.enqueue_step(batch, step, {})).front().second;
  EXPECT_LE(loss, 0.02);
}

TEST(DynamicConv2d, MatchesPerBinWeightedSumOfFilters) {
  at::manual_seed(0);
  ParameterStore parameter_store;
  const DynamicConv2d conv(ParameterScope(parameter_store) / "conv", ParameterScope(parameter_store) / "norm", 5, 6, 3);
  parameter_store.allocate(at::kDouble);
  NamedTensors state = parameter_store.state_dict();
  for (const char* name : {"weight", "squeeze.weight", "choose.weight", "choose.bias"})
    state.at(std::string("conv.") + name).normal_(0, 3);
  const at::Tensor x = at::randn({2, 5, 9, 7}, at::kDouble);
  const double norm_deviation = std::sqrt(1.001);  // sqrt(running_var + epsilon) of an untrained batch norm
  const at::Tensor hidden =
      (at::conv1d(x.mean(2), state["conv.squeeze.weight"].select(2, 1), {}, 1, 1) / norm_deviation).relu();
  const at::Tensor filter_weights =
      (at::conv1d(hidden, state["conv.choose.weight"].squeeze(3), state["conv.choose.bias"]) / 31).softmax(1);
  const at::Tensor actual = materialize_activation(conv({x}, {})) * norm_deviation;
  for (int clip = 0; clip < 2; ++clip) {
    for (int bin = 0; bin < 7; ++bin) {
      const at::Tensor filter =
          at::tensordot(filter_weights[clip].select(1, bin), state["conv.weight"].unflatten(0, {4, 6}), 0, 0);
      EXPECT_LT(
          compute_max_abs_difference(actual[clip].select(2, bin), at::conv2d(x[clip], filter, {}, 1, 1).select(2, bin)),
          1e-10);
    }
  }
}

TEST(TensorMapComparison, ThrowsForEmptyMapsAndDifferentKeys) {
  const NamedTensors first = {{"a", at::zeros({2})}};
  const NamedTensors second = {{"b", at::zeros({2})}};
  const NamedTensors both = {{"a", at::zeros({2})}, {"b", at::ones({2})}};
  EXPECT_THROW(compute_max_abs_difference(NamedTensors(), NamedTensors()), std::invalid_argument);
  EXPECT_THROW(compute_max_abs_difference(first, second), std::invalid_argument);
  EXPECT_THROW(compute_max_abs_difference(first, both), std::invalid_argument);
  EXPECT_THROW(compute_max_abs_difference(both, first), std::invalid_argument);
  EXPECT_EQ(compute_max_abs_difference(both, NamedTensors{{"a", at::zeros({2})}, {"b", at::zeros({2})}}), 1);
}

TEST(Network, MasksFrameProbabilitiesByClipProbabilities) {
  at::manual_seed(0);
  const at::Tensor x = at::randn({2, 16, 128});
  const Prediction unmasked = make_random_network(make_ten_class_spec({.width = 8}), 0)(x, {});
  EXPECT_LT(compute_max_abs_difference(
                make_random_network(make_ten_class_spec({.width = 8, .mask_by_tags = true}), 0).predict_frame_scores(x),
                at::einsum("nfc,nc->nfc", {unmasked.frame_probabilities, unmasked.clip_probabilities})),
            1e-6);
}

TEST(Network, NormalisesPerMelBinOrPerClip) {
  at::manual_seed(0);
  const at::Tensor x = at::randn({2, 16, 128}, at::kDouble);
  const auto compute_normalised_input = [](const ModelSpec& spec, const at::Tensor& log_mel) {
    const TemporaryDirectory directory;
    save_model(directory / "model", spec, {make_random_network(spec, 0).parameter_store().state_dict()});
    return InputNormaliser(load_model(directory / "model", {})[0].spec(), at::kDouble)(log_mel);
  };
  ModelSpec spec{.model = {.width = 8, .normalise = "band"}, .classes = {"a"}};
  for (int mel_bin = 0; mel_bin < 128; ++mel_bin) {
    spec.normalisation.band_means.push_back(mel_bin);
    spec.normalisation.band_deviations.push_back(mel_bin + 1);
  }
  EXPECT_LT(compute_max_abs_difference(compute_normalised_input(spec, x * at::arange(1, 129) + at::arange(128)), x),
            1e-12);
  spec.model.normalise = "clip";
  EXPECT_LT(compute_max_abs_difference(compute_normalised_input(spec, x)[1],
                                       2 * (x[1] - x[1].min()) / (x[1].max() - x[1].min()) - 1),
            1e-7);
  EXPECT_EQ(compute_max_abs_difference(compute_normalised_input(spec, 0 * x), 0 * x - 1), 0);
}

TEST(Network, HasPublishedParameterCountAndXavierVariance) {
  const Network network = make_random_network(make_ten_class_spec({}), 0);
  const NamedTensors parameters =
      network.parameter_store().split_by_parameter(network.parameter_store().flat_parameters());
  int64_t parameter_count = 0;
  for (const auto& [name, parameter] : parameters) parameter_count += parameter.numel();
  EXPECT_EQ(parameter_count, 1'710'791);
  EXPECT_NEAR(parameters.at("blocks.3.conv.weight").var().item<double>() * (64 + 128) * 9 / 2, 1, 0.02);
  EXPECT_TRUE(parameters.at("blocks.3.norm.weight").eq(1).all().item<bool>());
  EXPECT_TRUE(parameters.at("frame_head.bias").eq(0).all().item<bool>());
}

TEST(Network, OutputsAgreeAcrossPrecisions) {
  at::manual_seed(0);
  const ModelSpec spec = make_ten_class_spec({.width = 32});
  const at::Tensor x = at::randn({2, 40, 128});
  const ForwardContext forward_context{.global_batch = GlobalBatch{{}, 2},
                                       .dropout = {0.5, PerClipRng::from_step_key(RngKey(3), 0, 2)}};
  const at::Tensor expected =
      make_random_network(spec, 0, {.precision = Precision::kFp64})(x, forward_context).frame_probabilities;
  EXPECT_LT(compute_max_abs_difference(make_random_network(spec, 0)(x, forward_context).frame_probabilities, expected),
            1e-5);
  EXPECT_LT(compute_max_abs_difference(
                make_random_network(spec, 0, {.precision = Precision::kBf16})(x, forward_context).frame_probabilities,
                expected),
            0.05);
}

TEST(Network, UsesTrainingPrecisionForValidationAndFp32ByDefault) {
  at::manual_seed(0);
  const ModelSpec spec = make_ten_class_spec({.width = 32});
  const at::Tensor x = at::randn({2, 40, 128});
  const at::Tensor fp32_scores = make_random_network(spec, 0).predict_frame_scores(x);
  const at::Tensor bf16_scores =
      make_random_network(spec, 0, {.precision = Precision::kBf16, .infers_in_bf16 = true}).predict_frame_scores(x);
  ASSERT_FALSE(fp32_scores.equal(bf16_scores));
  const Network network = make_random_network(spec, 0, {.precision = Precision::kBf16});
  EXPECT_TRUE(network.predict_frame_scores(x, {}, InferencePrecision::kTraining).equal(bf16_scores));
  EXPECT_TRUE(network.predict_frame_scores(x).equal(fp32_scores));
}

}  // namespace
}  // namespace sed
