#include "annotations/recording_names.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "base/error.h"
#include "base/text.h"
#include "telemetry/log.h"

namespace sed {
namespace {

constexpr std::string_view kRavenSuffix = ".selections";

bool is_absolute_path(std::string_view path) { return path.starts_with('/') || path.contains(":/"); }

/// Returns 0 and the offset after each slash in `path`.
std::vector<size_t> list_component_offsets(std::string_view path) {
  std::vector<size_t> offsets = {0};
  for (size_t slash = path.find('/'); slash != std::string_view::npos; slash = path.find('/', slash + 1))
    offsets.push_back(slash + 1);
  return offsets;
}

/// Returns the name of the directory whose trailing slash is at `offset` - 1. `offset` must be positive.
std::string get_directory_before(std::string_view path, size_t offset) {
  const std::string_view parent = path.substr(0, offset - 1);
  return std::string(parent.substr(parent.rfind('/') + 1));
}

/// Returns the candidate recording stems of `path`, longest first. Raven joins the recording's name and the words of
/// the table's name with dots, so the table's name may start after any dot.
std::vector<std::string_view> list_stems(std::string_view path) {
  if (!path.ends_with(kRavenSuffix)) return {strip_audio_extension(path)};
  std::vector<std::string_view> stems;
  const size_t filename_offset = path.rfind('/') + 1;
  for (size_t dot = path.size() - kRavenSuffix.size(); dot != std::string_view::npos && dot > filename_offset;
       dot = path.rfind('.', dot - 1)) {
    if (path[dot + 1] < '0' || path[dot + 1] > '9') stems.push_back(path.substr(0, dot));
  }
  return stems;
}

}  // namespace

std::string_view strip_audio_extension(std::string_view name) {
  // Includes formats that cannot be decoded, so that such files are reported instead of ignored.
  constexpr std::array kExtensions = {
      ".3g2",  ".3ga", ".3gp",  ".aac",  ".ac3",  ".aif",  ".aifc", ".aiff", ".amr", ".ape", ".asf",
      ".au",   ".avi", ".awb",  ".bw64", ".bwf",  ".caf",  ".ds2",  ".dsf",  ".dss", ".dts", ".eac3",
      ".flac", ".flv", ".m2ts", ".m4a",  ".m4b",  ".m4v",  ".mka",  ".mkv",  ".mov", ".mp2", ".mp3",
      ".mp4",  ".mpc", ".mpeg", ".mpg",  ".mpga", ".mts",  ".mxf",  ".oga",  ".ogg", ".ogv", ".opus",
      ".pcm",  ".ra",  ".rf64", ".shn",  ".snd",  ".sph",  ".spx",  ".sud",  ".tak", ".ts",  ".tta",
      ".voc",  ".w4v", ".w64",  ".wac",  ".wav",  ".wave", ".weba", ".webm", ".wma", ".wmv", ".wv"};
  const size_t dot = std::min(name.rfind('.'), name.size());
  return std::ranges::contains(kExtensions, to_lower(name.substr(dot))) ? name.substr(0, dot) : name;
}

std::string normalize_recording_name(std::string_view name) {
  std::string path = normalize_nfc(name);
  std::ranges::replace(path, '\\', '/');
  std::string normalized = path.starts_with('/') ? "/" : "";
  for (const auto part : std::views::split(path, '/')) {
    const std::string_view component(part);
    if (component.empty() || component == ".") continue;
    normalized.append(normalized.empty() || normalized == "/" ? "" : "/").append(component);
  }
  return normalized;
}

std::string infer_recording_name(std::string_view file) {
  const size_t filename_offset = file.rfind('/') + 1;
  const std::string filename = to_lower(file.substr(filename_offset));
  const auto take_prefix = [&](size_t size) {
    return normalize_nfc(file.substr(0, filename_offset + std::min(size, filename.size())));
  };
  const size_t extension_offset = filename.rfind('.');
  if (filename.ends_with("_annotations.csv")) return take_prefix(filename.rfind('_'));
  if (const size_t offset = filename.rfind(".birdnet."); offset < extension_offset) return take_prefix(offset);
  if (!filename.substr(0, extension_offset).ends_with(kRavenSuffix)) return take_prefix(extension_offset);

  const size_t stem_size = extension_offset - kRavenSuffix.size();
  for (const char* table_name : {".table.", ".band.limited.energy.detector.", ".amplitude.detector."}) {
    if (const size_t offset = filename.rfind(table_name); offset < stem_size) return take_prefix(offset);
  }
  const std::string with_suffix = take_prefix(stem_size) + std::string(kRavenSuffix);
  return list_stems(with_suffix).size() > 1 ? with_suffix : take_prefix(stem_size);
}

RecordingNameIndex::RecordingNameIndex(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const std::string& path = paths_.emplace_back(normalize_recording_name(name));
    for (const size_t offset : list_component_offsets(path)) {
      if (offset > 1) directory_names_.insert(get_directory_before(path, offset));
      for (const std::string_view stem : list_stems(path))
        candidates_by_suffix_[std::string(stem.substr(offset))].push_back({paths_.size() - 1, offset});
    }
  }
}

/// Chooses among the recordings that share `suffix` with `path`. `suffix` starts at offset `prefix_size` of `path`.
std::optional<RecordingNameIndex::Match> RecordingNameIndex::select_candidate(const std::string& path,
                                                                              size_t prefix_size,
                                                                              const std::string& suffix) const {
  // `path` names a known directory, and that directory does not contain the recording.
  if (prefix_size > 0 && directory_names_.contains(get_directory_before(path, prefix_size))) return std::nullopt;
  const auto get_extension = [](std::string_view name) { return name.substr(strip_audio_extension(name).size()); };
  std::vector<Candidate> best;
  std::pair best_rank(false, false);
  for (const Candidate& candidate : candidates_by_suffix_.at(suffix)) {
    const std::string& recording = paths_[candidate.index];
    const bool has_conflict = prefix_size > 0 && candidate.prefix_size > 0;
    if (has_conflict && !is_absolute_path(path) && !is_absolute_path(recording)) continue;
    const std::pair rank(candidate.prefix_size == 0, get_extension(recording) == get_extension(path));
    if (rank > best_rank) best.clear();
    if (rank >= best_rank) best.push_back(candidate);
    best_rank = std::max(best_rank, rank);
  }
  if (best.empty()) return std::nullopt;
  if (best.size() > 1) {
    throw InputError("'{}' matches several recordings, such as '{}' and '{}'. Give its directory and extension", path,
                     paths_[best[0].index], paths_[best[1].index]);
  }
  return Match{.index = best[0].index,
               .suffix_size = suffix.size(),
               .is_exact = prefix_size == 0 && best[0].prefix_size == 0,
               .has_conflict = prefix_size > 0 && best[0].prefix_size > 0};
}

std::optional<RecordingNameIndex::Match> RecordingNameIndex::find_match(const std::string& name) const {
  const std::string path = normalize_recording_name(name);
  for (const std::string_view stem : list_stems(path)) {
    for (const size_t offset : list_component_offsets(stem)) {
      const std::string suffix(stem.substr(offset));
      if (candidates_by_suffix_.contains(suffix)) return select_candidate(path, offset, suffix);
    }
  }
  return std::nullopt;
}

std::optional<size_t> RecordingNameIndex::find(const std::string& name) const {
  return find_match(name).transform([](const Match& match) { return match.index; });
}

std::vector<std::optional<size_t>> RecordingNameIndex::match_all(const std::vector<std::string>& names,
                                                                 const std::string& source) const {
  struct BestMatch {
    Match match;
    std::vector<size_t> name_indices;  // the names that match equally well
  };
  const auto get_rank = [](const Match& match) { return std::pair(match.suffix_size, match.is_exact); };
  std::map<size_t, BestMatch> by_recording;
  for (size_t name_index = 0; name_index < names.size(); ++name_index) {
    std::optional<Match> match;
    try {
      match = find_match(names[name_index]);
    } catch (const InputError& error) {
      throw InputError("{}: {}", source, error.what());
    }
    if (!match) continue;
    BestMatch& best = by_recording.try_emplace(match->index, *match).first->second;
    if (get_rank(*match) > get_rank(best.match)) best = {*match};
    if (get_rank(*match) == get_rank(best.match)) best.name_indices.push_back(name_index);
  }

  std::vector<std::optional<size_t>> indices(names.size());
  std::vector<std::string> conflicts;
  for (const auto& [index, best] : by_recording) {
    const std::string& name = names[best.name_indices[0]];
    if (best.name_indices.size() > 1) {
      throw InputError("{}: both '{}' and '{}' match the recording '{}'. Use one name for each recording", source, name,
                       names[best.name_indices[1]], paths_[index]);
    }
    indices[best.name_indices[0]] = index;
    if (best.match.has_conflict) conflicts.push_back(format_string("{} as {}", name, paths_[index]));
  }
  if (!conflicts.empty())
    log::warn("{}: matched by path suffix, although the directories differ: {}", source, join_truncated(conflicts));
  return indices;
}

}  // namespace sed
