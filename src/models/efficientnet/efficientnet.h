#pragma once

#include <array>
#include <optional>
#include <vector>

#include "nn/layers.h"

namespace sed {

/// The backbone of EfficientNet-B2 (Tan and Le, 2019) for one input channel. Its tensors have timm's names.
class EfficientNet {
 public:
  /// The feature maps at strides 4, 8, 16 and 32.
  using FeatureMaps = std::array<at::Tensor, 4>;
  static constexpr std::array<int64_t, 4> kOutChannels = {24, 48, 120, 352};

  explicit EfficientNet(const ParameterScope& scope);
  FeatureMaps operator()(const at::Tensor& input, const ForwardContext& forward_context) const;

 private:
  /// Inverted residual block: expansion, depthwise convolution, squeeze-and-excitation, and projection.
  class MbConv {
   public:
    MbConv(const ParameterScope& scope, int64_t in_channels, int64_t out_channels, int64_t expand_ratio,
           int64_t kernel_size, int64_t stride);
    at::Tensor operator()(const DeferredAffine& input, const ForwardContext& forward_context) const;

   private:
    std::optional<ConvBatchNorm2d> expand_;
    ConvBatchNorm2d depthwise_;
    Conv2d squeeze_, excite_;
    ConvBatchNorm2d project_;
    bool has_shortcut_;
  };

  ConvBatchNorm2d stem_;
  std::vector<std::vector<MbConv>> stages_;
};

}  // namespace sed
