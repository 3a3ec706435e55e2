#pragma once

#include "nn/layers.h"
#include "ops/gated_linear.h"

namespace sed {

/// Convolution, batch norm, gating, dropout and average pooling. The gate is the DCASE baselines' "GLU", linear(x) ·
/// sigmoid(x), which preserves the channel count.
class GatedBlock {
 public:
  struct PoolSize {
    int64_t frames, bins;
  };

  GatedBlock(const ParameterScope& scope, int64_t in_channels, int64_t out_channels, int64_t kernel_size,
             PoolSize pool_size)
      : name_(scope.prefix()),
        conv_(scope / "conv", scope / "norm", in_channels, out_channels, kernel_size),
        linear_(scope / "linear", out_channels, out_channels, 1),
        pool_size_(pool_size) {}

  at::Tensor operator()(const at::Tensor& input, const ForwardContext& forward_context) const {
    return gated_linear(conv_({input}, forward_context), linear_.filter(),
                        {forward_context.get_layer_dropout(name_), pool_size_.frames, pool_size_.bins});
  }

 private:
  std::string name_;
  ConvBatchNorm2d conv_;
  Conv2d linear_;
  PoolSize pool_size_;
};

}  // namespace sed
