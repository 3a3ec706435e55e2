#include "models/sequence_model.h"

namespace sed {

SequenceModel::SequenceModel(const ParameterScope& scope, SequenceModelKind kind, int64_t in_channels,
                             const ModelSettings& model)
    : applies_relu_(kind == SequenceModelKind::kBiGruRelu && model.gru_relu), channel_count_(in_channels) {
  const size_t layer_count = kind == SequenceModelKind::kIdentity ? 0 : 2;
  for (size_t index = 0; index < layer_count; ++index) {
    grus_.emplace_back(scope / "grus" / index, channel_count_, model.width);
    channel_count_ = 2 * model.width;
  }
}

at::Tensor SequenceModel::operator()(at::Tensor x) const {
  for (const BiGru& gru : grus_) x = applies_relu_ ? gru(x).relu() : gru(x);
  return x;
}

}  // namespace sed
