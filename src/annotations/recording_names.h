#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace sed {

/// Returns `name` without its extension if that is an audio extension. Other dots are kept, as DESED's names need.
std::string_view strip_audio_extension(std::string_view name);

/// Returns `name` in Unicode NFC, with forward slashes, and with no "./" or repeated slash.
std::string normalize_recording_name(std::string_view name);

/// Returns the name of the recording that a label file annotates: "a" for "a.txt", Raven's "a.Table.1.selections.txt",
/// "a.BirdNET.results.csv" and DAS's "a_annotations.csv".
/// Where a Raven table has a custom name, the result is "a.Custom.selections", which RecordingNameIndex resolves.
std::string infer_recording_name(std::string_view file);

/// Matches the names in labels to recordings, by the longest unambiguous path suffix. The audio extension is
/// only needed to distinguish two recordings. Paths whose directories conflict match only if one of them is absolute,
/// as a path from another computer is.
class RecordingNameIndex {
 public:
  explicit RecordingNameIndex(const std::vector<std::string>& names);

  /// Returns the index of the recording that `name` matches. Throws InputError if two match equally well.
  [[nodiscard]] std::optional<size_t> find(const std::string& name) const;

  /// Applies `find` to the distinct `names` of the file `source`. Each recording is assigned to at most one name, its
  /// best match. Throws InputError for a tie.
  [[nodiscard]] std::vector<std::optional<size_t>> match_all(const std::vector<std::string>& names,
                                                             const std::string& source) const;

 private:
  struct Candidate {
    size_t index;
    size_t prefix_size;  // of the recording's path before the suffix
  };
  struct Match {
    size_t index;
    size_t suffix_size;
    bool is_exact;
    bool has_conflict;  // between the directories before the suffix
  };

  [[nodiscard]] std::optional<Match> find_match(const std::string& name) const;
  [[nodiscard]] std::optional<Match> select_candidate(const std::string& path, size_t prefix_size,
                                                      const std::string& suffix) const;

  std::vector<std::string> paths_;
  std::unordered_map<std::string, std::vector<Candidate>> candidates_by_suffix_;
  std::unordered_set<std::string> directory_names_;
};

}  // namespace sed
