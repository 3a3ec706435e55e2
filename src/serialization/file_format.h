#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/error.h"

namespace sed {

/// A file type, and the newest version of it that this program reads and writes.
struct FileFormat {
  std::string_view name;
  int version;

  /// Throws an InputError unless `actual_name` equals `name` and `actual_version` is at most `version`.
  void validate(const std::filesystem::path& path, std::string_view actual_name, int64_t actual_version) const {
    if (actual_name != name) {
      throw InputError("{} is not a {}{}", path.string(), name,
                       actual_name.starts_with("sed_dist ") ? format_string(", but a {}", actual_name) : "");
    }
    if (actual_version > version) {
      throw InputError("{} has format version {}, and this program reads up to {}. Use a newer sed_dist", path.string(),
                       actual_version, version);
    }
  }
};

}  // namespace sed
