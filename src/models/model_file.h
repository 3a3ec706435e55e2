#pragma once

#include <filesystem>
#include <vector>

#include "models/network.h"

namespace sed {

/// Returns a model file's metadata: the fields of `spec` and `member_count`, each serialised as JSON.
std::map<std::string, std::string> make_model_metadata(const ModelSpec& spec, size_t member_count);

/// Writes a self-contained model file: `spec` and one state dict for each ensemble member (one for a single network).
void save_model(const std::filesystem::path& path, const ModelSpec& spec, const std::vector<NamedTensors>& members);

/// Returns one network for each ensemble member in the model file at `path`.
std::vector<Network> load_model(const std::filesystem::path& path, const ExecutionContext& context);

}  // namespace sed
