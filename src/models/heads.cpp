#include "models/heads.h"

#include <ATen/TensorOperators.h>

namespace sed {
namespace {

/// As in the DCASE baselines, the softmax is over classes, and the weights are then normalised over time.
at::Tensor apply_attention_pooling(const at::Tensor& frame_probabilities, const at::Tensor& logits) {
  const at::Tensor attention = logits.softmax(2).clamp_min(1e-7);
  return (frame_probabilities * attention).sum(1) / attention.sum(1);
}

}  // namespace

Heads::Heads(const ParameterScope& scope, int64_t in_channels, int64_t class_count)
    : frame_head_(scope / "frame_head", in_channels, class_count),
      attention_head_(scope / "attention_head", in_channels, class_count) {}

Prediction Heads::operator()(const at::Tensor& embeddings, const ForwardContext& forward_context) const {
  const at::Tensor x = dropout(embeddings, forward_context.get_layer_dropout("heads"));
  const at::Tensor frame_probabilities = frame_head_(x).sigmoid();
  return {.frame_probabilities = frame_probabilities,
          .clip_probabilities = apply_attention_pooling(frame_probabilities, attention_head_(x))};
}

}  // namespace sed
