#pragma once

#include "data/sources.h"

namespace sed {

/// Returns the datasets under `root`, a directory in DESED's layout. Among several editions of the strong datasets,
/// prefers those that have audio, then `edition`, then the newest.
std::vector<DatasetSource> find_desed_datasets(const std::filesystem::path& root, const std::string& edition);

}  // namespace sed
