#pragma once

#include <ATen/core/Tensor.h>

#include "nn/forward_context.h"

namespace sed {

/// Maps input features to one embedding per output frame. Its mel bin count and frame rate are needed before it is
/// constructed, so its `Architecture` declares them.
class Encoder {
 public:
  virtual ~Encoder() = default;

  /// Maps normalised `features` [batch, input_frames, mel_bins] to [batch, output_frames, channel_count()]. Passes the
  /// output of each block through `forward_context.apply_block_hook`.
  [[nodiscard]] virtual at::Tensor forward(const at::Tensor& features, const ForwardContext& forward_context) const = 0;

  [[nodiscard]] virtual int64_t channel_count() const = 0;
  [[nodiscard]] virtual size_t block_count() const = 0;
};

}  // namespace sed
