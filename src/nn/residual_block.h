#pragma once

#include <optional>

#include "nn/cbam.h"

namespace sed {

enum class WithCbam : bool { kNo, kYes };

/// A 3×3 convolution and `Body` with a residual connection, followed by optional CBAM, dropout, and pooling by 2 along
/// frequency.
template <class Body>
class ResidualBlock {
 public:
  template <class... BodyArguments>
  ResidualBlock(const ParameterScope& scope, int64_t in_channels, int64_t out_channels, WithCbam with_cbam,
                BodyArguments... body_arguments)
      : name_(scope.prefix()),
        conv_(scope / "conv", scope / "norm", in_channels, out_channels, 3),
        body_(scope / "body", out_channels, body_arguments...) {
    if (in_channels != out_channels) shortcut_ = Conv2d(scope / "shortcut", in_channels, out_channels, 1);
    if (with_cbam == WithCbam::kYes) cbam_.emplace(scope / "cbam", out_channels);
  }

  at::Tensor operator()(const at::Tensor& input, const ForwardContext& forward_context) const {
    const DeferredAffine body_output = body_(relu(conv_({input}, forward_context)), forward_context);
    const at::Tensor x = materialize_activation(relu(body_output), shortcut_ ? (*shortcut_)(input) : input);
    const DropoutPoolOptions epilogue{
        .dropout = forward_context.get_layer_dropout(name_), .window_frames = 1, .window_bins = 2};
    return cbam_ ? (*cbam_)(x, epilogue) : dropout_pool(x, epilogue);
  }

 private:
  std::string name_;
  ConvBatchNorm2d conv_;
  Body body_;
  std::optional<Conv2d> shortcut_;
  std::optional<Cbam> cbam_;
};

}  // namespace sed
