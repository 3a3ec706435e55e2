#pragma once

#include <format>
#include <string>
#include <string_view>

namespace sed {

std::string vformat_string(std::string_view format, std::format_args args);

/// Equivalent to std::format, but instantiates the formatter once. std::format adds seconds to each translation unit.
template <class... Args>
std::string format_string(std::format_string<const Args&...> format, const Args&... args) {
  return vformat_string(format.get(), std::make_format_args(args...));
}

}  // namespace sed
