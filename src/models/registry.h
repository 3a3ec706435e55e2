#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "config/settings.h"
#include "models/encoder.h"
#include "models/sequence_model.h"

// The registry has one line for each family of networks. The line names a function, defined in the family's source
// file, that returns its architectures.
// clang-format off
#define SED_FOR_EACH_NETWORK_FAMILY(ENTRY) \
  ENTRY(list_crnn_architectures)           \
  ENTRY(list_efficientnet_architectures)   \
  ENTRY(list_light_crnn_architectures)     \
  ENTRY(list_rcrnn_architectures)          \
  ENTRY(list_ska_rcrnn_architectures)
// clang-format on

namespace sed {

/// One value of `model.network`.
struct Architecture {
  std::string_view name;
  std::unique_ptr<Encoder> (*make_encoder)(const ParameterScope& scope, const ModelSettings& model);
  SequenceModelKind sequence_model;
  int64_t mel_bin_count = 128;  // of the encoder's input
  int64_t time_pooling = 4;     // input frames per output frame of the encoder
  int64_t width_multiple = 8;   // `model.width` must be a multiple of this value
};

#define SED_DECLARE_FAMILY(function) std::vector<Architecture> function();
SED_FOR_EACH_NETWORK_FAMILY(SED_DECLARE_FAMILY)
#undef SED_DECLARE_FAMILY

/// Returns the architectures of all families, sorted by name.
std::span<const Architecture> list_architectures();

/// Throws InputError if no architecture is registered as `name`.
const Architecture& find_architecture(const std::string& name);

/// Throws InputError if `model.network` is not registered, or does not support `model.width` or `features`.
const Architecture& find_architecture(const ModelSettings& model, const FeatureSettings& features);

}  // namespace sed
