#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace sed {

struct RecordingDuration {
  std::string name;
  double seconds;
};

/// Reads a table of filename and duration, with or without a header. Returns each recording once, in the file's order.
std::vector<RecordingDuration> read_durations(const std::filesystem::path& path);

}  // namespace sed
