#pragma once

#include "nn/layers.h"
#include "ops/cbam.h"

namespace sed {

/// Convolutional block attention module (CBAM): channel attention, then spatial attention over frames and bins.
class Cbam {
 public:
  Cbam(const ParameterScope& scope, int64_t channels)
      : squeeze_(scope / "squeeze", channels, get_hidden_channels(channels)),
        excite_(scope / "excite", get_hidden_channels(channels), channels),
        spatial_(scope / "spatial", 2, 1, 7) {}

  at::Tensor operator()(const at::Tensor& x, const DropoutPoolOptions& epilogue) const {
    return apply_cbam(x,
                      {.channel_attention =
                           [&](const at::Tensor& pooled) { return excite_(squeeze_(pooled).relu()).sum(0).sigmoid(); },
                       .spatial_attention = [&](const at::Tensor& pooled) { return spatial_(pooled).sigmoid(); }},
                      epilogue);
  }

 private:
  static int64_t get_hidden_channels(int64_t channels) { return std::max<int64_t>(channels / 16, 4); }

  Linear squeeze_;
  Linear excite_;
  Conv2d spatial_;
};

}  // namespace sed
