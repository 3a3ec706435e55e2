#include "models/registry.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace sed {
namespace {

std::vector<Architecture> collect_architectures() {
  std::vector<Architecture> architectures;
#define SED_APPEND_FAMILY(function) architectures.append_range(function());
  SED_FOR_EACH_NETWORK_FAMILY(SED_APPEND_FAMILY)
#undef SED_APPEND_FAMILY
  std::ranges::sort(architectures, {}, &Architecture::name);
  return architectures;
}

}  // namespace

std::span<const Architecture> list_architectures() {
  static const std::vector<Architecture> architectures = collect_architectures();
  return architectures;
}

const Architecture& find_architecture(const std::string& name) {
  const std::span<const Architecture> architectures = list_architectures();
  const auto architecture = std::ranges::find(architectures, name, &Architecture::name);
  if (architecture != architectures.end()) return *architecture;
  std::vector<std::string> names(architectures.size());
  std::ranges::transform(architectures, names.begin(), &Architecture::name);
  throw InputError("model.network is '{}', but must be one of {}", name, join(names, ", "));
}

const Architecture& find_architecture(const ModelSettings& model, const FeatureSettings& features) {
  const Architecture& architecture = find_architecture(model.network);
  if (features.bands != architecture.mel_bin_count) {
    throw InputError("features.bands is {}, but {} needs {}", features.bands, architecture.name,
                     architecture.mel_bin_count);
  }
  if (model.width % architecture.width_multiple != 0) {
    throw InputError("model.width is {}, but {} needs a multiple of {}", model.width, architecture.name,
                     architecture.width_multiple);
  }
  if (features.get_frame_count() < architecture.time_pooling) {
    throw InputError("a clip has {} frames, but {} needs {} or more. Raise features.clip_seconds",
                     features.get_frame_count(), architecture.name, architecture.time_pooling);
  }
  return architecture;
}

}  // namespace sed
