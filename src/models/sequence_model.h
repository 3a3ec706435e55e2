#pragma once

#include <vector>

#include "config/settings.h"
#include "nn/layers.h"

namespace sed {

enum class SequenceModelKind : uint8_t {
  kBiGru,      // two BiGRU layers with a hidden size of `model.width`
  kBiGruRelu,  // the same, each followed by ReLU if `model.gru_relu` is set
  kIdentity,   // no layers
};

/// The layers between the encoder and the heads: [batch, frames, in_channels] to [batch, frames, channel_count()].
class SequenceModel {
 public:
  SequenceModel(const ParameterScope& scope, SequenceModelKind kind, int64_t in_channels, const ModelSettings& model);
  at::Tensor operator()(at::Tensor x) const;

  [[nodiscard]] int64_t channel_count() const { return channel_count_; }

 private:
  std::vector<BiGru> grus_;
  bool applies_relu_;
  int64_t channel_count_;
};

}  // namespace sed
