#pragma once

#include <ATen/TensorOperators.h>

#include "nn/layers.h"

namespace sed {

/// Frequency dynamic convolution (Nam et al., 2022), followed by batch norm. Each frequency bin of each clip uses a
/// weighted sum of four basis kernels, with attention weights computed from the clip's mean over time.
class DynamicConv2d {
 public:
  DynamicConv2d(const ParameterScope& conv_scope, const ParameterScope& norm_scope, int64_t in_channels,
                int64_t out_channels, int64_t kernel_size)
      : basis_{conv_scope.register_parameter(
            "weight", {kBasisKernelCount * out_channels, in_channels, kernel_size, kernel_size})},
        squeeze_(conv_scope / "squeeze", conv_scope / "norm", in_channels, get_hidden_channels(in_channels),
                 kernel_size),
        attention_(conv_scope / "choose", get_hidden_channels(in_channels), kBasisKernelCount, 1),
        norm_(register_batch_norm(norm_scope, out_channels)) {}

  DeferredAffine operator()(const DeferredAffine& x, const ForwardContext& forward_context) const {
    const at::Tensor input = materialize_activation(x).type_as(basis_.weight);
    const at::Tensor logits =
        attention_(materialize_activation(relu(squeeze_({input.mean(2, /*keepdim=*/true)}, forward_context))));
    const at::Tensor attention_weights = (logits / kTemperature).softmax(1).unsqueeze(2);
    const at::Tensor y =
        (convolution({input}, basis_).values.unflatten(1, {kBasisKernelCount, -1}) * attention_weights).sum(1);
    return apply_batch_norms({{{y, forward_context.global_batch ? compute_channel_sums(y) : at::Tensor()}, norm_}},
                             forward_context.global_batch)
        .front();
  }

 private:
  static constexpr int64_t kBasisKernelCount = 4;
  static constexpr double kTemperature = 31;

  static int64_t get_hidden_channels(int64_t channels) { return std::max<int64_t>(channels / 4, 4); }

  ConvolutionFilter basis_;
  ConvBatchNorm2d squeeze_;
  Conv2d attention_;
  BatchNormWeights norm_;
};

}  // namespace sed
