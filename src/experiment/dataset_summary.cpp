#include "experiment/dataset_summary.h"

#include <algorithm>
#include <ranges>

#include "base/spreadsheet.h"
#include "base/text.h"

namespace sed {
namespace {

constexpr size_t kMaxClassesShown = 40;

size_t get_column_width(const DatasetStatistics& dataset) { return std::max<size_t>(dataset.name.size(), 6) + 2; }

std::string format_dataset_table(const Corpus& corpus) {
  const size_t width = std::ranges::max(corpus.dataset_statistics | std::views::transform(get_column_width));
  std::string text = format_string("  {:<{}}{:<10}{:>11}{:>9}\n", "set", width, "role", "recordings", "hours");
  for (const DatasetStatistics& dataset : corpus.dataset_statistics) {
    std::vector<std::string> notes;
    const auto add_note = [&](size_t count, const char* description) {
      if (count > 0) notes.push_back(format_string("{} {}", count, description));
    };
    add_note(dataset.skip_reasons.size(), "missing or unreadable, and skipped");
    add_note(dataset.unannotated_files.size(), "not in the labels, and skipped");
    add_note(dataset.duplicates.size(), "copies of test or held-out recordings, and left out");
    add_note(dataset.merged_event_count, "overlapping events merged");
    add_note(dataset.out_of_range_event_count, "events start after their recording ends");
    text += format_string("  {:<{}}{:<10}{:>11}{:>9.2f}{}{}\n", dataset.name, width, get_role_name(dataset.role),
                          dataset.recording_count, dataset.total_seconds / 3600, notes.empty() ? "" : "  ",
                          join(notes, "; "));
  }
  return text;
}

std::string format_class_table(const Corpus& corpus) {
  const auto format_row = [&](const std::string& label, const auto& get_cell) {
    std::string text;
    for (const DatasetStatistics& dataset : corpus.dataset_statistics) {
      if (dataset.role != DatasetRole::kUnlabelled)
        text += format_string("{:>{}}", get_cell(dataset), get_column_width(dataset));
    }
    return format_string("{}  {}\n", text, label);
  };
  std::string text = format_row(format_string("events or tags of {} classes", corpus.classes.size()),
                                [](const DatasetStatistics& dataset) { return dataset.name; });
  for (const std::string& label : corpus.classes | std::views::take(kMaxClassesShown)) {
    text += format_row(label, [&](const DatasetStatistics& dataset) {
      return dataset.label_counts.contains(label) ? dataset.label_counts.at(label) : 0;
    });
  }
  if (corpus.classes.size() > kMaxClassesShown)
    text += format_string("  and {} more classes\n", corpus.classes.size() - kMaxClassesShown);
  return text;
}

std::string format_duration_table(const Corpus& corpus, const FrameGrid& grid) {
  if (corpus.event_durations.empty()) return "";
  std::string text = format_string("{:>10}{:>9}{:>9}  seconds of the training events; an output frame is {:.3f}\n",
                                   "shortest", "median", "longest", grid.frame_seconds);
  for (const auto& [label, seconds] : corpus.event_durations | std::views::take(kMaxClassesShown)) {
    text += format_string("{:>10.3f}{:>9.3f}{:>9.3f}  {}\n", seconds.front(), seconds[seconds.size() / 2],
                          seconds.back(), label);
  }
  return text + '\n';
}

std::string format_data_warnings(const Corpus& corpus) {
  std::string text;
  for (const DatasetStatistics& dataset : corpus.dataset_statistics) {
    std::vector<std::string> skipped;
    skipped.reserve(dataset.skip_reasons.size() + dataset.unannotated_files.size());
    for (const auto& [name, reason] : dataset.skip_reasons) skipped.push_back(format_string("{} ({})", name, reason));
    for (const std::string& name : dataset.unannotated_files) skipped.push_back(name + " (not in the labels)");
    if (!skipped.empty()) text += format_string("Skipped in '{}': {}\n", dataset.name, join_truncated(skipped));
    std::vector<std::string> unknown_classes;
    for (const auto& label_entry : dataset.label_counts) {
      if (!std::ranges::binary_search(corpus.classes, label_entry.first)) unknown_classes.push_back(label_entry.first);
    }
    if (!unknown_classes.empty())
      text += format_string("warning: no training clip has these classes of '{}', so they will score 0: {}\n",
                            dataset.name, join_truncated(unknown_classes));
  }
  if (corpus.selection_dataset.name != corpus.held_out_dataset.name) {
    text += format_string(
        "The dataset '{}' is used to select the epochs and the ensemble, so its metrics will be optimistically "
        "biased.\n",
        corpus.selection_dataset.name);
  } else if (corpus.held_out_dataset.clips.empty()) {
    text +=
        "No strong recordings are held out, so there are no held-out metrics, no rules are tuned, and the last epoch "
        "and the first β are used.\n";
  } else {
    text += format_string("{} strong recordings are held out, to choose the epochs and the ensemble.\n",
                          corpus.split.held_out.size());
  }
  if (corpus.test_datasets.empty()) text += "There is no test set, so there will be no unbiased metrics.\n";
  return text;
}

/// A TSV table with the columns set, filename and `last_column`. Cells are escaped so that a spreadsheet does not
/// interpret them as formulas.
class RecordingTable {
 public:
  explicit RecordingTable(std::string_view last_column) : header_(format_string("set\tfilename\t{}\n", last_column)) {}

  void add_row(const std::string& dataset_name, const std::string& filename, std::string_view value) {
    rows_ += format_string("{}\t{}\t{}\n", format_spreadsheet_cell(dataset_name),
                           format_spreadsheet_cell(filename, "./"), format_spreadsheet_cell(value));
  }

  /// Writes the table, and throws if `path` holds a file with a different header.
  void write(const fs::path& path) const {
    const std::string text = header_ + rows_;
    if (path_exists(path) && read_file_prefix(path, text.size() + 1) == text) return;
    write_output(path, text, [this](const fs::path& existing_path) { return has_same_header(existing_path); });
  }

  /// Throws if `write` would reject `path`.
  void validate_path(const fs::path& path) const {
    validate_output_path(path, [this](const fs::path& existing_path) { return has_same_header(existing_path); });
  }

 private:
  [[nodiscard]] bool has_same_header(const fs::path& path) const {
    return read_file_prefix(path, header_.size()) == header_;
  }

  std::string header_, rows_;
};

}  // namespace

std::string format_corpus_summary(const Corpus& corpus, const FrameGrid& grid) {
  return format_string("\n{}\n{}\n{}{}", format_dataset_table(corpus), format_class_table(corpus),
                       format_duration_table(corpus, grid), format_data_warnings(corpus));
}

void validate_recording_table_paths(const RunDirectory& run_directory) {
  RecordingTable("reason").validate_path(run_directory.get_skipped_table_path());
  RecordingTable("split").validate_path(run_directory.get_split_table_path());
}

void write_recording_tables(const RunDirectory& run_directory, const Corpus& corpus) {
  RecordingTable skipped("reason");
  RecordingTable split("split");
  for (const DatasetStatistics& dataset : corpus.dataset_statistics) {
    for (const auto& [name, reason] : dataset.skip_reasons) skipped.add_row(dataset.name, name, reason);
    for (const std::string& name : dataset.unannotated_files) skipped.add_row(dataset.name, name, "not in the labels");
    for (const auto& [name, original] : dataset.duplicates)
      skipped.add_row(dataset.name, name, "a copy of " + original);
    for (const auto& [name, split_name] : dataset.splits) split.add_row(dataset.name, name, split_name);
  }
  skipped.write(run_directory.get_skipped_table_path());
  split.write(run_directory.get_split_table_path());
}

}  // namespace sed
