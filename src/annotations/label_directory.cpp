#include "annotations/label_directory.h"

#include <algorithm>

#include "annotations/formats/registry.h"
#include "annotations/recording_names.h"
#include "base/files.h"
#include "base/text.h"

namespace sed {
namespace {

constexpr const char* kNotLabelsReason = "files that are not label files";

bool is_txt_file(std::string_view file) { return to_lower(file).ends_with(".txt"); }

/// Lists the .txt files first, because each takes precedence over other files with the same stem.
std::vector<std::string> list_label_files(const fs::path& directory) {
  std::vector<std::string> suffixes = list_label_extensions();
  for (std::string& suffix : suffixes) suffix = to_lower(suffix);
  std::vector<std::string> files = list_files_by_suffix(directory, suffixes);
  std::ranges::stable_partition(files, is_txt_file);
  return files;
}

std::string describe_label_extensions() {
  const std::vector<std::string> extensions = list_label_extensions();
  return join({extensions.begin(), extensions.end() - 1}, ", ") + " or " + extensions.back();
}

std::string get_base_stem(const std::string& name) {
  return std::string(strip_audio_extension(name.substr(name.rfind('/') + 1)));
}

/// Merges the label files of one directory, and checks that no two annotate the same recording.
class DirectoryReader {
 public:
  DirectoryReader(fs::path directory, ClassVocabulary& vocabulary, LabelOptions options)
      : directory_(std::move(directory)), vocabulary_(&vocabulary), options_(std::move(options)) {}

  /// A file in no known format is recorded as an omission, or is an error if `must_have_labels`.
  void add_file(const std::string& file, bool must_have_labels) {
    const std::string recording = infer_recording_name(file);
    const auto existing = file_by_stem_.find(std::string(strip_audio_extension(recording)));
    if (existing != file_by_stem_.end() && is_txt_file(existing->second) && !is_txt_file(file)) {
      omit_file("files whose recording also has a .txt label file", file);
      return;
    }
    try {
      merge_labels(read_label_file(directory_ / file, LabelKind::kStrong, *vocabulary_, options_), file, recording);
    } catch (const UnknownLabelFormatError& error) {
      if (must_have_labels) throw;
      if (first_format_error_.empty()) first_format_error_ = error.what();
      labels_.omissions[kNotLabelsReason].emplace_back(error.what());
    }
  }

  void omit_file(const std::string& reason, const std::string& file) {
    labels_.omissions[reason].push_back((directory_ / file).string());
  }

  /// Throws `message_if_empty` if no file had labels.
  LabelSet finish(const std::string& message_if_empty) && {
    if (!has_label_file_) throw InputError("{}", first_format_error_.empty() ? message_if_empty : first_format_error_);
    std::ranges::sort(labels_.annotations, {}, &Annotation::name);
    return std::move(labels_);
  }

 private:
  void merge_labels(LabelSet file_labels, const std::string& file, const std::string& recording) {
    has_label_file_ = true;
    if (file_labels.annotations.size() == 1) {
      // The label file's path takes precedence over the name inside it, which is stale if the audio was renamed.
      std::string& name = file_labels.annotations.front().name;
      if (is_txt_file(file) || get_base_stem(name) == get_base_stem(recording)) name = recording;
    }
    for (Annotation& annotation : file_labels.annotations) {
      const auto [existing, is_new] = file_by_stem_.emplace(strip_audio_extension(annotation.name), file);
      if (!is_new && existing->second != file) {
        throw InputError("{} and {} in {} both label {}. Keep one", existing->second, file, directory_.string(),
                         annotation.name);
      }
      labels_.annotations.push_back(std::move(annotation));
    }
    for (const auto& [label, bands] : file_labels.bands) labels_.bands[label].append_range(bands);
    for (const auto& [reason, locations] : file_labels.omissions) labels_.omissions[reason].append_range(locations);
  }

  fs::path directory_;
  ClassVocabulary* vocabulary_;
  LabelOptions options_;
  LabelSet labels_;
  std::map<std::string, std::string> file_by_stem_;
  std::string first_format_error_;
  bool has_label_file_ = false;
};

/// Whether the file is in a known label format, even if a row is invalid.
bool has_label_format(const fs::path& path, const LabelOptions& options) {
  try {
    ClassVocabulary vocabulary;
    read_label_file(path, LabelKind::kStrong, vocabulary, options);
    return true;
  } catch (const UnknownLabelFormatError&) {
    return false;
  } catch (const InputError&) {
    return true;
  }
}

}  // namespace

LabelSet read_label_directory(const fs::path& directory, ClassVocabulary& vocabulary, const LabelOptions& options) {
  DirectoryReader reader(directory, vocabulary, options);
  for (const std::string& file : list_label_files(directory)) reader.add_file(file, false);
  return std::move(reader).finish(
      format_string("there is no label file ({}) in {}", describe_label_extensions(), directory.string()));
}

LabelSet read_recording_labels(const fs::path& directory, const std::vector<std::string>& recordings,
                               ClassVocabulary& vocabulary, const LabelOptions& options,
                               std::set<std::string>& non_label_files) {
  const RecordingNameIndex index(recordings);
  DirectoryReader reader(directory, vocabulary, options);
  std::vector<Annotation> unmatched;
  for (const std::string& file : list_label_files(directory)) {
    const std::string recording = infer_recording_name(file);
    if (index.find(recording)) {
      reader.add_file(file, is_txt_file(file));
    } else if (!is_txt_file(file)) {
      reader.omit_file("files that are not named after a recording", file);
    } else {
      unmatched.push_back({.name = recording});
      if (has_label_format(directory / file, options)) continue;
      non_label_files.insert(recording);
      reader.omit_file(kNotLabelsReason, file);
    }
  }
  LabelSet labels = std::move(reader).finish(format_string(
      "{} has no labels: no .txt file or other label file in it is named after a recording. Add label files, or name "
      "a table as the set's 'labels'",
      directory.string()));
  labels.annotations.append_range(unmatched);
  std::ranges::sort(labels.annotations, {}, &Annotation::name);
  return labels;
}

}  // namespace sed
