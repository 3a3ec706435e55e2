#include "data/desed.h"

#include "base/error.h"
#include "base/files.h"
#include "base/io_retry.h"
#include "telemetry/log.h"

namespace sed {
namespace {

struct DesedSubset {
  std::string name;
  DatasetRole role;
  std::string edition;                         // empty if common to all editions
  std::string table_path;                      // under metadata/
  std::vector<std::string> audio_directories;  // under audio/; the first that exists
};

/// Editions are listed from old to new.
std::vector<DesedSubset> get_desed_subsets() {
  return {
      {"synthetic", DatasetRole::kStrong, "2019", "train/synthetic.tsv", {"train/synthetic"}},
      {"synthetic20",
       DatasetRole::kStrong,
       "2020",
       "train/synthetic20/soundscapes.tsv",
       {"train/synthetic20/soundscapes"}},
      {"synthetic21",
       DatasetRole::kStrong,
       "2022",
       "train/synthetic21_train/soundscapes.tsv",
       {"train/synthetic21_train/soundscapes"}},
      {"audioset_strong", DatasetRole::kStrong, "2022", "train/audioset_strong.tsv", {"train/strong_label_real"}},
      {"weak", DatasetRole::kWeak, "", "train/weak.tsv", {"train/weak"}},
      {"unlabelled", DatasetRole::kUnlabelled, "", "train/unlabel_in_domain.tsv", {"train/unlabel_in_domain"}},
      {"validation", DatasetRole::kTest, "", "validation/validation.tsv", {"validation/validation", "validation"}},
      {"evaluation", DatasetRole::kTest, "", "eval/public.tsv", {"eval/public"}},
  };
}

bool is_nonempty_directory(const fs::path& path) {
  return retry_io(path, [&] { return fs::is_directory(path) && !fs::is_empty(path); });
}

/// Falls back to the resampled directory with the suffix _16k, because the original is often emptied to save space.
fs::path find_audio_directory(const fs::path& root, const DesedSubset& subset) {
  for (const std::string& name : subset.audio_directories) {
    for (const char* suffix : {"", "_16k"}) {
      const fs::path directory = root / "audio" / (name + suffix);
      if (is_nonempty_directory(directory)) return directory;
    }
  }
  return root / "audio" / subset.audio_directories.front();
}

/// DCASE 2019 published the same tables with the extension .csv.
fs::path find_label_table(const fs::path& root, const DesedSubset& subset) {
  const fs::path tsv_path = root / "metadata" / subset.table_path;
  const fs::path csv_path = fs::path(tsv_path).replace_extension(".csv");
  return !path_exists(tsv_path) && path_exists(csv_path) ? csv_path : tsv_path;
}

void warn_of_missing_tables(const fs::path& root) {
  for (const DesedSubset& subset : get_desed_subsets()) {
    const fs::path audio_directory = find_audio_directory(root, subset);
    const fs::path table_path = find_label_table(root, subset);
    if (subset.role == DatasetRole::kUnlabelled || path_exists(table_path) || !is_nonempty_directory(audio_directory))
      continue;
    log::warn("the audio in {} is not used, because its table {} is missing", audio_directory.string(),
              table_path.string());
  }
}

}  // namespace

std::vector<DatasetSource> find_desed_datasets(const fs::path& root, const std::string& edition) {
  if (!directory_exists(root)) throw InputError("the data directory {} does not exist", root.string());
  const auto get_table_path = [&](const DesedSubset& subset) { return find_label_table(root, subset); };
  warn_of_missing_tables(root);

  // A label table is often present without its audio, so an edition with both takes priority over the requested one.
  std::string selected_edition;
  std::pair best_priority(false, false);
  for (const DesedSubset& subset : get_desed_subsets()) {
    const std::pair priority(directory_exists(find_audio_directory(root, subset)), subset.edition == edition);
    if (subset.edition.empty() || !path_exists(get_table_path(subset)) || priority < best_priority) continue;
    selected_edition = subset.edition;
    best_priority = priority;
  }

  std::vector<DatasetSource> datasets;
  for (const DesedSubset& subset : get_desed_subsets()) {
    if (!subset.edition.empty() && subset.edition != selected_edition) continue;
    const fs::path audio_directory = find_audio_directory(root, subset);
    if (path_exists(get_table_path(subset))) {
      datasets.push_back({subset.name, subset.role, audio_directory, get_table_path(subset)});
    } else if (subset.role == DatasetRole::kUnlabelled && is_nonempty_directory(audio_directory)) {
      datasets.push_back({subset.name, subset.role, audio_directory, {}});
    }
  }
  return datasets;
}

}  // namespace sed
