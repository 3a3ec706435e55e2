#pragma once

#include <string_view>

namespace sed {

inline constexpr std::string_view kVersion = SED_VERSION;

}  // namespace sed
