#pragma once

#include <string>
#include <vector>

#include "config/settings.h"

namespace sed {

/// Loads a shipped configuration or a file on top of the one that it `extends`, then applies each "key=value" override.
Settings load_settings(const std::string& name_or_file, const std::vector<std::string>& overrides = {});

/// Serializes every setting and the program version as TOML that `load_settings` can read.
std::string to_toml(const Settings& settings);

}  // namespace sed
