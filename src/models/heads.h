#pragma once

#include "nn/layers.h"

namespace sed {

/// Frame-level and clip-level class probabilities.
struct Prediction {
  at::Tensor frame_probabilities;  // [batch, output_frames, classes]
  at::Tensor clip_probabilities;   // [batch, classes]
};

/// Dropout, then a linear classifier for each frame, and attention pooling of its probabilities for each clip.
class Heads {
 public:
  Heads(const ParameterScope& scope, int64_t in_channels, int64_t class_count);

  /// `embeddings` is [batch, output_frames, in_channels].
  Prediction operator()(const at::Tensor& embeddings, const ForwardContext& forward_context) const;

 private:
  Linear frame_head_;
  Linear attention_head_;
};

}  // namespace sed
