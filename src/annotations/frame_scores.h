#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace sed {

/// The per-class scores of one recording's contiguous frames.
struct FrameScores {
  std::vector<std::string> classes;
  std::vector<double> edges_seconds;  // each frame's onset, then the last frame's offset
  std::vector<double> values;         // [frames, classes]

  [[nodiscard]] size_t get_frame_count() const { return edges_seconds.empty() ? 0 : edges_seconds.size() - 1; }
};

/// Reads a table in sed_scores_eval's format: onset, offset, and one column for each class.
FrameScores read_frame_scores(const std::filesystem::path& path);

std::string format_frame_scores_header(const std::vector<std::string>& classes);

/// Formats each score as the shortest decimal that round-trips as a 32-bit float.
std::string format_frame_scores_rows(const FrameScores& scores);

}  // namespace sed
