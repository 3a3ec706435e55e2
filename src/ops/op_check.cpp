#include "ops/op_check.h"

#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/linspace.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/stack.h>

#include <cmath>

#include "ops/batch_norm.h"
#include "ops/cbam.h"
#include "ops/dispatch.h"
#include "ops/gated_linear.h"
#include "ops/gru.h"

namespace sed {

Tensors OpCheck::run_forward_backward(at::ScalarType activation_dtype, at::Device device) const {
  const at::ScalarType parameter_dtype = activation_dtype == at::kDouble ? at::kDouble : at::kFloat;
  Tensors leaves;
  for (const at::Tensor& input : inputs)
    leaves.push_back(
        input.to(device, input.dim() == 4 ? activation_dtype : parameter_dtype, false, /*copy=*/true).requires_grad_());
  const at::Tensor output = forward(leaves);
  // A pseudo-random output gradient. A sine of the index itself would cancel in every sum and leave only rounding
  // error.
  const at::Tensor output_gradient = at::arange(output.numel(), at::kDouble).square().sin().to(at::kBFloat16);
  output.backward(output_gradient.view(output.sizes()).to(output.options()));
  Tensors results = {output.detach().cpu()};
  for (const at::Tensor& leaf : leaves) results.push_back(leaf.grad().cpu());
  return results;
}

double OpCheck::compute_error(at::ScalarType activation_dtype, at::Device device) const {
  OpCheck rounded = *this;
  for (at::Tensor& input : rounded.inputs) input = input.to(activation_dtype);
  const Tensors actual = rounded.run_forward_backward(activation_dtype, device);
  const Tensors expected = rounded.run_forward_backward(at::kDouble, at::kCPU);
  double max_error = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    // A 1-D input's gradient is a sum over all pixels. The sum can be near zero, but its rounding error grows with the
    // square root of the pixel count.
    const double min_scale = expected[i].dim() == 1 ? std::sqrt(inputs[0].numel() / inputs[0].size(1)) : 1;
    const double scale = std::max(expected[i].abs().max().item<double>(), min_scale);
    if (actual[i].sizes() != expected[i].sizes()) return INFINITY;
    max_error = std::max(max_error, (actual[i] - expected[i]).abs().nan_to_num(INFINITY).max().item<double>() / scale);
  }
  return max_error;
}

// On a GPU, convolutions run in cuDNN, which selects its own algorithm and in bf16 rounds both the input and the
// filter. The reference implementation then has an error of up to 0.02 itself.
double OpCheck::get_tolerance(at::ScalarType activation_dtype, at::Device device) const {
  if (is_convolution && select_backend(inputs.front().to(device, activation_dtype)) == OpBackend::kCuda)
    return activation_dtype == at::kFloat ? 1e-4 : 3e-2;
  return activation_dtype == at::kFloat ? 1e-5 : 1e-2;
}

namespace op_checks {
namespace {

/// Returns random values, scale and shift for a `DeferredAffine`, followed by `extra_inputs`.
Tensors make_affine_inputs(at::IntArrayRef shape, const Tensors& extra_inputs = {}) {
  Tensors inputs = {at::randn(shape), at::randn({shape[1]}), at::randn({shape[1]})};
  inputs.append_range(extra_inputs);
  return inputs;
}

DropoutPoolOptions make_pool_options(const at::Tensor& x, const DropoutPoolSpec& spec) {
  return {{spec.dropout_rate, {PerClipRng::from_step_key(RngKey(1), 5, x.size(0), x.device()).clip_keys, RngKey(2)}},
          spec.window_frames,
          spec.window_bins};
}

/// Restores a filter's 4-D shape. Filters are passed as [outputs, inputs, taps], so that they are not cast like
/// activations.
at::Tensor unflatten_filter(const at::Tensor& flat_weight) {
  return flat_weight.unflatten(2, {std::llround(std::sqrt(flat_weight.size(2))), -1});
}

at::Tensor make_flat_filter(int64_t input_channel_count, const ConvolutionSpec& spec) {
  const auto [output_channel_count, kernel_size, group_count, stride] = spec;
  return at::randn({output_channel_count, input_channel_count / group_count, kernel_size * kernel_size}) / kernel_size /
         std::sqrt(output_channel_count / group_count);
}

}  // namespace

OpCheck make_materialize_check(at::IntArrayRef shape, Activation activation, MaterializeTerms terms) {
  if (terms == MaterializeTerms::kResidual) {
    return {
        [=](const Tensors& inputs) { return sed::materialize_activation({inputs[0], {}, {}, activation}, inputs[1]); },
        {at::randn(shape), at::randn(shape)}};
  }
  return {
      [=](const Tensors& inputs) {
        return sed::materialize_activation({inputs[0], inputs[1], inputs[2], activation},
                                           inputs.size() > 3 ? inputs[3] : at::Tensor());
      },
      make_affine_inputs(shape, terms == MaterializeTerms::kAffineAndResidual ? Tensors{at::randn(shape)} : Tensors())};
}

OpCheck make_dropout_pool_check(at::IntArrayRef shape, const DropoutPoolSpec& spec) {
  return {[=](const Tensors& inputs) { return sed::dropout_pool(inputs[0], make_pool_options(inputs[0], spec)); },
          {at::randn(shape)}};
}

OpCheck make_gated_linear_check(at::IntArrayRef shape, const DropoutPoolSpec& spec) {
  return {[=](const Tensors& inputs) {
            return sed::gated_linear({inputs[0], inputs[1], inputs[2]}, {unflatten_filter(inputs[3]), inputs[4]},
                                     make_pool_options(inputs[0], spec));
          },
          make_affine_inputs(shape, {at::randn({shape[1], shape[1], 1}), at::randn({shape[1]})})};
}

OpCheck make_cbam_check(at::IntArrayRef shape, const DropoutPoolSpec& spec) {
  const auto forward = [=](const Tensors& inputs) {
    const auto channel_attention = [&](const at::Tensor& pooled) { return (pooled * inputs[1]).sum(0).sigmoid(); };
    const auto spatial_attention = [&](const at::Tensor& pooled) {
      return (pooled * inputs[2].view({2, 1, 1})).sum(1, true).sigmoid();
    };
    return apply_cbam(inputs[0], {channel_attention, spatial_attention}, make_pool_options(inputs[0], spec));
  };
  return {forward, {at::randn(shape), at::randn({2, 1, shape[1]}) * 0.3, at::randn({2})}};
}

OpCheck make_selective_kernel_check(at::IntArrayRef shape, BranchSelection::Axis axis) {
  const auto forward = [=](const Tensors& inputs) {
    return sed::blend_branches(
        {inputs[0], inputs[1], inputs[2], Activation::kRelu}, {inputs[3], inputs[4], inputs[5], Activation::kRelu},
        {axis, [&](const at::Tensor& descriptor) { return descriptor.mm(inputs[6]).sigmoid(); }});
  };
  const at::Tensor matrix = at::randn({shape[axis], shape[axis]}) / std::sqrt(shape[axis]);
  return {forward, make_affine_inputs(shape, make_affine_inputs(shape, {matrix}))};
}

OpCheck make_convolution_check(at::IntArrayRef shape, const ConvolutionSpec& spec) {
  const auto forward = [=](const Tensors& inputs) {
    return sed::convolution({inputs[0], inputs[1], inputs[2], Activation::kSilu},
                            {unflatten_filter(inputs[3]), inputs[4], spec.stride})
        .values;
  };
  return {
      .forward = forward,
      .inputs = make_affine_inputs(shape, {make_flat_filter(shape[1], spec), at::randn({spec.output_channel_count})}),
      .is_convolution = true};
}

OpCheck make_convolution_with_sums_check(at::IntArrayRef shape, const ConvolutionSpec& spec) {
  const auto forward = [=](const Tensors& inputs) {
    const auto [values, sums, full_precision_values] =
        sed::convolution({inputs[0], inputs[1], inputs[2], Activation::kRelu},
                         {unflatten_filter(inputs[3]), {}, spec.stride}, WithChannelSums::kYes);
    return at::cat({values.flatten().to(at::kDouble),
                    sums.flatten() / values[0].numel() * spec.output_channel_count / spec.kernel_size});
  };
  return {.forward = forward,
          .inputs = make_affine_inputs(shape, {make_flat_filter(shape[1], spec)}),
          .is_convolution = true};
}

OpCheck make_spatial_convolution_check(at::IntArrayRef shape, int64_t kernel_size) {
  return {[](const Tensors& inputs) {
            return sed::convolution({inputs[0].type_as(inputs[1])}, {unflatten_filter(inputs[1]), inputs[2]}).values;
          },
          {at::randn(shape), make_flat_filter(shape[1], {1, kernel_size}), at::randn({1})}};
}

// On a GPU, LibTorch compiles erfinv at run time, which fails unless NVRTC finds its own libraries.
OpCheck make_normal_noise_check(at::IntArrayRef shape) {
  const auto forward = [](const Tensors& inputs) {
    return inputs[0] *
           PerClipRng::from_step_key(RngKey(1), 0, inputs[0].size(0), inputs[0].device()).random_normal_like(inputs[0]);
  };
  return {forward, {at::randn(shape)}};
}

// The output includes the running statistics, so that their update is checked too.
OpCheck make_batch_norm_check(at::IntArrayRef shape, bool is_training) {
  const auto forward = [=](const Tensors& inputs) {
    const at::Tensor ramp = at::linspace(0.5, 1.5, inputs[1].size(0), inputs[1].options().requires_grad(false));
    const BatchNormWeights weights{inputs[1], inputs[2], ramp - 1, ramp, ramp.new_zeros({}, at::kLong)};
    const at::Tensor x = inputs[0].to(at::kDouble) * 3 + 2;
    const at::Tensor sums = at::stack({x, x.square()}).sum({1, 3, 4});
    const at::AutoGradMode grad_mode(is_training);
    const DeferredAffine affine =
        apply_batch_norms({{{x, sums}, weights}},
                          is_training ? std::optional(GlobalBatch{{}, x.size(0)}) : std::nullopt)
            .front();
    const at::AutoGradMode enable_grad(true);
    const at::Tensor output = at::stack({affine.scale, affine.shift, weights.running_mean, weights.running_var}) +
                              weights.num_batches_tracked;
    // In inference mode, the inputs are added so that each has a gradient.
    return is_training ? output : output + inputs[0].mean({0, 2, 3}) + inputs[1] + inputs[2];
  };
  return {forward, make_affine_inputs(shape)};
}

OpCheck make_gru_check(int64_t clip_count, int64_t frame_count, int64_t hidden_size) {
  Tensors random_inputs = {at::randn({clip_count, frame_count, 7})};
  for (int direction = 0; direction < 2; ++direction) {
    random_inputs.insert(random_inputs.end(), {at::randn({3 * hidden_size, 7}) / 3,
                                               at::randn({3 * hidden_size, hidden_size}) / std::sqrt(hidden_size),
                                               at::randn({3 * hidden_size}), at::randn({3 * hidden_size})});
  }
  return {[](const Tensors& inputs) {
            return bidirectional_gru(inputs[0], {{{inputs[1], inputs[2], inputs[3], inputs[4]},
                                                  {inputs[5], inputs[6], inputs[7], inputs[8]}}});
          },
          random_inputs};
}

}  // namespace op_checks
}  // namespace sed
