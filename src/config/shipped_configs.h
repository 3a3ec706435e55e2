#pragma once

#include <map>
#include <string>
#include <string_view>

namespace sed {

/// Returns the text of each file in configs/, by name. The texts are embedded at build time.
const std::map<std::string, std::string_view>& get_shipped_configs();

}  // namespace sed
