#include "ops/op_check.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include "ops/batch_norm.h"
#include "ops/dispatch.h"
#include "ops/dropout.h"
#include "ops/matmul.h"
#include "ops/power_spectrum.h"
#include "support/gpu.h"

namespace sed {
namespace {

using Shape = std::vector<int64_t>;

/// Compares the CPU kernels (on three threads) or the CUDA kernels with the reference operators.
/// The CUDA kernels run on a real GPU in a CUDA build, and on the emulator otherwise.
class OpCheckTest : public testing::TestWithParam<std::tuple<std::string, at::ScalarType>> {
 protected:
  void SetUp() override {
    if (is_gpu_test()) SKIP_WITHOUT_ANY_GPU();
    ExecutionContext context = is_gpu_test() ? make_gpu_context({.cuda_kernels = true}) : ExecutionContext();
    context.thread_count = 3;
    execution_guard_.emplace(context);
    device_ = context.device;
    ASSERT_EQ(select_backend(at::zeros({1}, device_)), is_gpu_test() ? OpBackend::kCuda : OpBackend::kCpu);
    at::manual_seed(0);
  }

  static bool is_gpu_test() { return std::get<0>(GetParam()) == "Gpu"; }
  static at::ScalarType get_dtype() { return std::get<1>(GetParam()); }

  void expect_matches_reference(const OpCheck& check) const {
    EXPECT_LE(check.compute_error(get_dtype(), device_), check.get_tolerance(get_dtype(), device_))
        << "for " << check.inputs[0].sizes();
  }

  /// Returns shapes with odd sizes, sizes near the SIMD widths, and sizes that cross task and block boundaries.
  static std::vector<Shape> list_test_shapes() {
    if (!is_gpu_test())
      return {{1, 1, 2, 2}, {3, 2, 7, 5}, {2, 4, 83, 16}, {2, 8, 5, 3}, {2, 19, 161, 4}, {1, 24, 5, 3}, {1, 128, 9, 2}};
    std::vector<Shape> shapes = {{1, 8, 2, 2},   {3, 8, 131, 9}, {2, 16, 83, 16},
                                 {2, 24, 45, 9}, {2, 32, 57, 5}, {1, 128, 9, 16}};
    if (get_dtype() == at::kFloat) shapes.push_back({2, 19, 7, 4});  // falls back to the reference operators
    return shapes;
  }

  at::Device device_ = at::kCPU;

 private:
  std::optional<ExecutionGuard> execution_guard_;
};

INSTANTIATE_TEST_SUITE_P(, OpCheckTest,
                         testing::Combine(testing::Values("Cpu", "Gpu"), testing::Values(at::kFloat, at::kBFloat16)),
                         [](const auto& param_info) {
                           return std::get<0>(param_info.param) + c10::toString(std::get<1>(param_info.param));
                         });

op_checks::DropoutPoolSpec make_pool_spec(int variant) { return {variant % 2 == 0 ? 0.3 : 0, 1 + variant / 2, 2}; }

TEST_P(OpCheckTest, MaterializeActivation) {
  for (const Shape& shape : list_test_shapes()) {
    for (const Activation activation : {Activation::kNone, Activation::kRelu, Activation::kSilu}) {
      for (const auto terms : {op_checks::MaterializeTerms::kAffine, op_checks::MaterializeTerms::kAffineAndResidual,
                               op_checks::MaterializeTerms::kResidual})
        expect_matches_reference(op_checks::make_materialize_check(shape, activation, terms));
    }
  }
  expect_matches_reference(
      op_checks::make_materialize_check({2, 2048, 3, 3}, Activation::kSilu, op_checks::MaterializeTerms::kAffine));
}

TEST_P(OpCheckTest, DropoutPoolOptions) {
  for (const Shape& shape : list_test_shapes()) {
    for (const op_checks::DropoutPoolSpec& pool_spec :
         {make_pool_spec(0), make_pool_spec(3), {0.5, 2, std::min<int64_t>(shape[3], 4)}})
      expect_matches_reference(op_checks::make_dropout_pool_check(shape, pool_spec));
  }
}

TEST_P(OpCheckTest, GatedLinear) {
  for (const Shape& shape : list_test_shapes()) {
    for (int variant = 0; variant < 4; ++variant)
      expect_matches_reference(op_checks::make_gated_linear_check(shape, make_pool_spec(variant)));
  }
}

// Rounding the input to integers creates ties in the max pooling over channels and over pixels.
TEST_P(OpCheckTest, Cbam) {
  std::vector<Shape> shapes = {{3, 16, 7, 5}, {2, is_gpu_test() ? 64 : 48, 83, 2}, {4, 128, 9, 16}};
  if (is_gpu_test()) shapes.insert(shapes.end(), {{2, 8, 5, 3}, {1, 256, 7, 5}});
  for (const Shape& shape : shapes) {
    for (int variant = 0; variant < 4; ++variant) {
      const OpCheck check = op_checks::make_cbam_check(shape, make_pool_spec(variant));
      if (variant >= 2) check.inputs[0].round_();
      if (variant == 3) check.inputs[1].zero_();
      expect_matches_reference(check);
    }
  }
}

TEST_P(OpCheckTest, SelectiveKernel) {
  for (const Shape& shape : list_test_shapes()) {
    for (const BranchSelection::Axis axis : {BranchSelection::kChannels, BranchSelection::kBins})
      expect_matches_reference(op_checks::make_selective_kernel_check(shape, axis));
  }
}

TEST_P(OpCheckTest, Convolution) {
  const std::vector<std::pair<int64_t, op_checks::ConvolutionSpec>> layers = {
      {1, {16, 7}},   {1, {4, 3}},       {4, {8, 7}},          {2, {1, 7}},       {19, {5, 3}},     {24, {144, 1}},
      {8, {16, 1}},   {16, {32, 7}},     {32, {80, 3}},        {64, {64, 5, 2}},  {64, {64, 3, 8}}, {24, {24, 5, 8}},
      {8, {8, 3, 8}}, {48, {48, 5, 48}}, {32, {32, 3, 32, 2}}, {1, {32, 3, 1, 2}}};
  for (const auto& [input_channel_count, layer] : layers) {
    for (const auto [clip_count, frame_count, bin_count] :
         {std::array<int64_t, 3>{1, 3, 2}, {3, 7, 5}, {2, 45, 16}, {1, 21, 64}}) {
      SCOPED_TRACE(format_string("to {}, kernel {}, groups {}, stride {}", layer.output_channel_count,
                                 layer.kernel_size, layer.group_count, layer.stride));
      expect_matches_reference(
          op_checks::make_convolution_check({clip_count, input_channel_count, frame_count, bin_count}, layer));
      expect_matches_reference(op_checks::make_convolution_with_sums_check(
          {clip_count, input_channel_count, frame_count, bin_count}, layer));
    }
  }
}

TEST_P(OpCheckTest, SpatialConvolution) {
  for (const Shape& shape : {Shape{1, 1, 1, 1}, {3, 2, 7, 5}, {2, 2, 45, 16}, {2, 7, 9, 2}}) {
    for (const int64_t kernel_size : {3, 7})
      expect_matches_reference(op_checks::make_spatial_convolution_check(shape, kernel_size));
  }
}

TEST_P(OpCheckTest, NormalNoise) { expect_matches_reference(op_checks::make_normal_noise_check({3, 61, 17})); }

TEST_P(OpCheckTest, BatchNorm) {
  for (const Shape& shape : {Shape{3, 5, 7, 4}, {2, 300, 3, 2}}) {
    for (const bool is_training : {true, false})
      expect_matches_reference(op_checks::make_batch_norm_check(shape, is_training));
  }
}

TEST_P(OpCheckTest, Gru) {
  for (const int64_t hidden_size : {1, 8, 59, 128})
    expect_matches_reference(op_checks::make_gru_check(3, hidden_size == 1 ? 1 : 21, hidden_size));
}

BatchNormWeights make_norm_weights(const at::Tensor& weight, const at::Tensor& bias) {
  const at::Tensor ramp = at::linspace(0.5, 1.5, weight.size(0), weight.options());
  return {weight, bias, ramp - 1, ramp, ramp.new_zeros({}, at::kLong)};
}

// For a constant input channel, the filter gradient is the sum of the output gradient, which batch norm makes 0.
TEST_P(OpCheckTest, BatchNormGradientHasZeroMean) {
  const at::Tensor x = at::cat({at::randn({4, 1, 200, 128}), at::ones({4, 1, 200, 128})}, 1).to(device_, get_dtype());
  const at::Tensor gradient = at::randn({4, 16, 200, 128}).to(device_, get_dtype());
  const auto compute_relative_error = [&](auto convolve, auto materialize) {
    const ConvolutionFilter filter{at::rand({16, 2, 1, 1}).add_(1).to(device_).requires_grad_()};
    const BatchNormWeights norm = make_norm_weights(at::rand({16}).add_(1).to(device_), at::zeros({16}, device_));
    materialize(apply_batch_norms({{convolve({x}, filter, WithChannelSums::kYes), norm}}, GlobalBatch{{}, 4}).front(),
                {})
        .backward(gradient);
    return filter.weight.grad().select(1, 1).norm().item<double>() /
           gradient.sum({0, 2, 3}, false, at::kFloat).norm().item<double>();
  };
  EXPECT_LT(compute_relative_error(reference::convolution, reference::materialize_activation), 0.05);
  EXPECT_LT(compute_relative_error(convolution, materialize_activation), 0.05);
}

TEST_P(OpCheckTest, RandomBitsMatchReference) {
  const auto generate_cpu_bits = [](const at::Tensor& x) {
    return PerClipRng{PerClipRng::from_step_key(RngKey(4), 3, 2, x.device()).clip_keys, RngKey(5)}
        .random_bits_like(x)
        .cpu();
  };
  const at::Tensor x = at::zeros({2, 301, 17});
  EXPECT_TRUE(generate_cpu_bits(x.to(device_, get_dtype())).equal(generate_cpu_bits(x.to(at::kDouble))));
}

TEST(OpCheckFp64, PowerSpectrum) {
  at::manual_seed(0);
  for (const int64_t sample_count : {32, 64, 512, 2048}) {
    const at::Tensor frames = at::randn({sample_count, PowerSpectrum::kFrameCount}, at::kDouble);
    const at::Tensor powers = at::empty({2, sample_count / 2 + 2, PowerSpectrum::kFrameCount});
    PowerSpectrum(sample_count).compute_radix4(frames.clone().data_ptr<double>(), powers[0].data_ptr<float>());
    PowerSpectrum(sample_count).compute_reference(frames.clone().data_ptr<double>(), powers[1].data_ptr<float>());
    EXPECT_LT((powers[0] / powers[1] - 1).slice(0, 0, -1).abs().max().item<double>(), 2e-7) << sample_count;
  }
}

TEST(BatchNorm, MatchesLibTorchOutputsGradientsAndStatistics) {
  const Tensors inputs = {at::randn({3, 5, 7, 4}) * 3 + 2, at::randn({5}), at::randn({5})};
  for (const bool is_training : {true, false}) {
    std::vector<BatchNormWeights> norms;
    const auto forward_custom = [&](const Tensors& arguments) {
      const ConvolutionFilter identity{at::ones({5, 1, 1, 1}, at::kDouble)};
      const BatchNormInput input{convolution({arguments[0]}, identity, WithChannelSums::kYes),
                                 norms.emplace_back(make_norm_weights(arguments[1], arguments[2]))};
      return materialize_activation(
          apply_batch_norms({input}, is_training ? std::optional(GlobalBatch{{}, 3}) : std::nullopt).front());
    };
    const auto forward_libtorch = [&](const Tensors& arguments) {
      const BatchNormWeights& norm = norms.emplace_back(make_norm_weights(arguments[1], arguments[2]));
      return at::batch_norm(arguments[0], norm.weight, norm.bias, norm.running_mean, norm.running_var, is_training, 0.1,
                            1e-3, false);
    };
    const Tensors actual = OpCheck{forward_custom, inputs}.run_forward_backward(at::kDouble, at::kCPU);
    const Tensors expected = OpCheck{forward_libtorch, inputs}.run_forward_backward(at::kDouble, at::kCPU);
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_LT(compute_max_abs_difference(actual[i], expected[i]), 1e-12) << i;
    EXPECT_LT(compute_max_abs_difference(norms[0].running_mean, norms[1].running_mean), 1e-12);
    EXPECT_LT(compute_max_abs_difference(norms[0].running_var, norms[1].running_var), 1e-12);
  }
}

TEST(Matmul, MatchesLibTorchAndIsBitwiseEqualAcrossThreadCounts) {
  at::manual_seed(0);
  for (const Shape& sizes : std::vector<Shape>{{1, 1, 1}, {16, 9, 16}, {7, 33, 17}, {64, 576, 64}, {50, 50, 290}}) {
    const at::Tensor left = at::randn({sizes[0], sizes[1]});
    const at::Tensor right = at::randn({sizes[1], sizes[2]}) / std::sqrt(sizes[1]);
    const ThreadCountGuard one_thread(1);
    const at::Tensor actual = multiply_matrices(left, right);
    EXPECT_LT(compute_max_abs_difference(actual, left.to(at::kDouble).mm(right.to(at::kDouble))), 1e-5) << left.sizes();
    const ThreadCountGuard three_threads(3);
    EXPECT_TRUE(multiply_matrices(right.t(), left.t()).t().equal(actual)) << left.sizes();
  }
}

TEST(SimdMath, FastExpIsWithinTwoUlpsAndSigmoidPropagatesNan) {
  for (int i = -8000; i <= 8000; ++i) {
    const float x = static_cast<float>(i) / 100;
    ASSERT_NEAR(cpu::fast_exp(x) / std::exp(double{x}), 1, 2.4e-7) << x;
  }
  EXPECT_EQ(cpu::sigmoid(INFINITY), 1);
  EXPECT_LT(cpu::sigmoid(-INFINITY), 1e-30);
  EXPECT_TRUE(std::isnan(cpu::sigmoid(NAN)));
}

TEST(DropoutOptions, MaskHasExpectedRateAndIsUncorrelated) {
  const at::Tensor ones = at::ones({8, 16, 64, 32});
  const at::Tensor centred_mask = dropout(ones, {0.25, PerClipRng::from_step_key(RngKey(1), 0, 8)}) - 1;
  EXPECT_NEAR(centred_mask.eq(-1).sum().item<double>() / 262'144, 0.25, 0.003);
  EXPECT_NEAR(centred_mask.mean().item<double>(), 0, 0.004);
  EXPECT_NEAR(
      (centred_mask * (dropout(ones, {0.25, PerClipRng::from_step_key(RngKey(2), 0, 8)}) - 1)).mean().item<double>(), 0,
      0.003);
  const DropoutOptions other_layer_options{0.25,
                                           {PerClipRng::from_step_key(RngKey(1), 0, 8).clip_keys, RngKey(0) / "other"}};
  EXPECT_NEAR((centred_mask * (dropout(ones, other_layer_options) - 1)).mean().item<double>(), 0, 0.003);
  for (int axis = 0; axis < 4; ++axis)
    EXPECT_NEAR((centred_mask * centred_mask.roll(1, axis)).mean().item<double>(), 0, 0.003) << axis;
}

TEST(DropoutOptions, MaskDependsOnlyOnGlobalClipIndex) {
  const at::Tensor x = at::rand({5, 3, 4, 6});
  EXPECT_TRUE(dropout(x, {0.5, PerClipRng::from_step_key(RngKey(1), 0, 5)})
                  .slice(0, 2)
                  .equal(dropout(x.slice(0, 2), {0.5, PerClipRng::from_step_key(RngKey(1), 2, 3)})));
}

}  // namespace
}  // namespace sed
