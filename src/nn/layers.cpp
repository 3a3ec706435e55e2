#include "nn/layers.h"

#include <ATen/ops/linear.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>

namespace sed {
namespace {

GruWeights register_gru_direction(const ParameterScope& scope, const std::string& suffix, int64_t input_size,
                                  int64_t hidden_size) {
  return {.weight_ih = scope.register_parameter("weight_ih" + suffix, {3 * hidden_size, input_size}),
          .weight_hh = scope.register_parameter("weight_hh" + suffix, {3 * hidden_size, hidden_size}),
          .bias_ih = scope.register_parameter("bias_ih" + suffix, {3 * hidden_size}),
          .bias_hh = scope.register_parameter("bias_hh" + suffix, {3 * hidden_size})};
}

}  // namespace

BatchNormWeights register_batch_norm(const ParameterScope& scope, int64_t channels, double epsilon) {
  return {.weight = scope.register_parameter("weight", {channels}, 1),
          .bias = scope.register_parameter("bias", {channels}),
          .running_mean = scope.register_buffer("running_mean", at::zeros({channels})),
          .running_var = scope.register_buffer("running_var", at::ones({channels})),
          .num_batches_tracked = scope.register_buffer("num_batches_tracked", at::zeros({}, at::kLong)),
          .epsilon = epsilon};
}

Linear::Linear(const ParameterScope& scope, int64_t in_features, int64_t out_features)
    : weight_(scope.register_parameter("weight", {out_features, in_features})),
      bias_(scope.register_parameter("bias", {out_features})) {}

at::Tensor Linear::operator()(const at::Tensor& x) const { return at::linear(x.type_as(weight_), weight_, bias_); }

Conv2d::Conv2d(const ParameterScope& scope, int64_t in_channels, int64_t out_channels, int64_t kernel_size)
    : filter_{scope.register_parameter("weight", {out_channels, in_channels, kernel_size, kernel_size}),
              scope.register_parameter("bias", {out_channels})} {}

ConvBatchNorm2d::ConvBatchNorm2d(const ParameterScope& conv_scope, const ParameterScope& norm_scope,
                                 int64_t in_channels, int64_t out_channels, int64_t kernel_size,
                                 ConvBatchNormOptions options)
    : filter_{.weight = conv_scope.register_parameter(
                  "weight", {out_channels, in_channels / options.groups, kernel_size, kernel_size}),
              .stride = options.stride},
      norm_(register_batch_norm(norm_scope, out_channels, options.epsilon)) {}

BatchNormInput ConvBatchNorm2d::convolve(const DeferredAffine& x, const ForwardContext& forward_context) const {
  return {convolution(x, filter_, forward_context.global_batch ? WithChannelSums::kYes : WithChannelSums::kNo), norm_};
}

DeferredAffine ConvBatchNorm2d::operator()(const DeferredAffine& x, const ForwardContext& forward_context) const {
  return apply_batch_norms({convolve(x, forward_context)}, forward_context.global_batch).front();
}

std::vector<DeferredAffine> ConvBatchNorm2d::forward_pair(const ConvBatchNorm2d& other, const DeferredAffine& x,
                                                          const ForwardContext& forward_context) const {
  const DeferredAffine input = prepare_shared_input(x);
  return apply_batch_norms({convolve(input, forward_context), other.convolve(input, forward_context)},
                           forward_context.global_batch);
}

BiGru::BiGru(const ParameterScope& scope, int64_t input_size, int64_t hidden_size)
    : weights_{register_gru_direction(scope, "_l0", input_size, hidden_size),
               register_gru_direction(scope, "_l0_reverse", input_size, hidden_size)} {}

at::Tensor BiGru::operator()(const at::Tensor& x) const { return bidirectional_gru(x, weights_); }

}  // namespace sed
