#include "data/sources.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "annotations/label_directory.h"
#include "annotations/recording_names.h"
#include "audio/audio_files.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "data/desed.h"

namespace sed {
namespace {

constexpr std::array<std::string_view, 4> kRoleNames = {"strong", "weak", "unlabelled", "test"};

LabelKind get_table_kind(DatasetRole role) {
  if (role == DatasetRole::kWeak) return LabelKind::kWeak;
  return role == DatasetRole::kUnlabelled ? LabelKind::kFilenamesOnly : LabelKind::kStrong;
}

/// A dataset's name is part of its shards' file names, and is a key in results.json, so it must not collide with the
/// other keys there.
void validate_dataset_names(const std::vector<DatasetSource>& sources) {
  constexpr size_t kMaxNameBytes = 100;
  std::set<std::string> used_names = {"best_epoch", "beta",    "epochs",  "error", "fold",
                                      "held_out",   "members", "missing", "name",  "teacher"};
  for (const DatasetSource& source : sources) {
    const std::string& name = source.name;
    const auto make_error = [&](const std::string& reason) {
      return InputError("the name '{}' of the dataset in {} {}. Give it another 'name'", name,
                        source.audio_directory.string(), reason);
    };
    if (name.empty()) throw make_error("is empty");
    if (name.size() > kMaxNameBytes)
      throw make_error(format_string("has {} bytes; the maximum is {}", name.size(), kMaxNameBytes));
    if (name.contains('/')) throw make_error("contains a slash");
    if (!used_names.insert(name).second) throw make_error("is reserved or already in use");
  }
}

/// In a label directory, each file annotates the recording of the same name. A recording without a label file is
/// unannotated, not event-free.
LabelSet read_dataset_labels(AnnotatedDataset& dataset, const std::vector<std::string>& audio_files,
                             ClassVocabulary& vocabulary) {
  if (!directory_exists(dataset.labels_path))
    return read_label_file(dataset.labels_path, get_table_kind(dataset.role), vocabulary, dataset.label_options);
  if (get_table_kind(dataset.role) != LabelKind::kStrong) {
    throw InputError("the {} dataset '{}' needs a table as its 'labels', but {} is a directory",
                     get_role_name(dataset.role), dataset.name, dataset.labels_path.string());
  }
  return read_recording_labels(dataset.labels_path, audio_files, vocabulary, dataset.label_options,
                               dataset.sidecar_files);
}

/// Whether `name` is the path of an existing file other than `match`, as an absolute path or one with ".." can be.
bool is_other_file(const fs::path& directory, const std::string& name, const std::string& match) {
  std::error_code error;
  return name != match && name.contains('/') && fs::is_regular_file(directory / name, error) &&
         !fs::equivalent(directory / name, directory / match, error);
}

/// Renames each annotation to the file that it matches. Returns the files that no annotation matches.
std::vector<std::string> match_annotations_to_files(AnnotatedDataset& dataset,
                                                    const std::vector<std::string>& audio_files) {
  std::vector<std::string> names(dataset.annotations.size());
  std::ranges::transform(dataset.annotations, names.begin(), &Annotation::name);
  const std::vector<std::optional<size_t>> indices =
      RecordingNameIndex(audio_files).match_all(names, dataset.labels_path);
  std::vector<bool> is_matched(audio_files.size());
  for (size_t i = 0; i < names.size(); ++i) {
    const std::optional<size_t> index = indices[i];
    if (!index || is_other_file(dataset.audio_directory, names[i], audio_files[*index])) continue;
    dataset.annotations[i].name = audio_files[*index];
    is_matched[*index] = true;
  }
  std::ranges::sort(dataset.annotations, {}, &Annotation::name);
  std::vector<std::string> unmatched;
  for (size_t i = 0; i < audio_files.size(); ++i) {
    if (!is_matched[i]) unmatched.push_back(audio_files[i]);
  }
  return unmatched;
}

AnnotatedDataset load_annotations(const DatasetSource& source, bool uses_soft_labels, ClassVocabulary& vocabulary) {
  if (!directory_exists(source.audio_directory)) {
    throw InputError("the audio directory of dataset '{}', {}, does not exist", source.name,
                     source.audio_directory.string());
  }
  AnnotatedDataset dataset{source};
  if (uses_soft_labels && dataset.role != DatasetRole::kTest)
    dataset.label_options.confidence_mode = ConfidenceMode::kSoft;
  const std::vector<std::string> audio_files = list_audio_files(dataset.audio_directory);
  if (dataset.labels_path.empty()) {
    for (const std::string& name : audio_files) dataset.annotations.push_back({.name = name});
  } else {
    LabelSet labels = read_dataset_labels(dataset, audio_files, vocabulary);
    labels.log_omissions();
    dataset.annotations = std::move(labels.annotations);
    dataset.bands = std::move(labels.bands);
    dataset.unannotated_files = match_annotations_to_files(dataset, audio_files);
  }
  if (dataset.annotations.empty()) {
    throw InputError("dataset '{}' is empty: {} has no clips. Add recordings, or remove the dataset", dataset.name,
                     (dataset.labels_path.empty() ? dataset.audio_directory : dataset.labels_path).string());
  }
  return dataset;
}

}  // namespace

std::string_view get_role_name(DatasetRole role) { return kRoleNames.at(std::to_underlying(role)); }

std::vector<DatasetSource> find_datasets(const DataSettings& settings) {
  std::vector<DatasetSource> sources;
  if (!settings.root.empty()) sources = find_desed_datasets(settings.root, settings.edition);
  for (const SetSettings& dataset : settings.sets) {
    const auto role = static_cast<DatasetRole>(std::ranges::find(kRoleNames, dataset.role) - kRoleNames.begin());
    const bool has_labels_in_audio_directory = dataset.labels.empty() && role != DatasetRole::kUnlabelled;
    sources.push_back({dataset.name,
                       role,
                       dataset.audio,
                       has_labels_in_audio_directory ? dataset.audio : dataset.labels,
                       {dataset.columns},
                       dataset.channel});
  }
  for (DatasetSource& source : sources) source.label_options.rules = settings.get_label_rules();
  validate_dataset_names(sources);
  if (std::ranges::any_of(sources, [](const DatasetSource& dataset) { return dataset.role <= DatasetRole::kWeak; }))
    return sources;
  if (settings.root.empty())
    throw InputError("there are no labels to train on: data.sets has no strong or weak dataset");
  throw InputError(
      "{} has no labels to train on: looked for metadata/train/synthetic.tsv, metadata/train/weak.tsv and the other "
      "tables of DESED's layout. For any other layout, see docs/own-sounds.md",
      settings.root);
}

std::vector<AnnotatedDataset> load_dataset_annotations(const std::vector<DatasetSource>& sources,
                                                       bool uses_soft_labels) {
  ClassVocabulary vocabulary;
  std::vector<AnnotatedDataset> datasets(sources.size());
  // Weak datasets are read last, because a class name that contains a comma is recognised from the strong labels.
  for (const bool is_weak : {false, true}) {
    for (size_t index = 0; index < sources.size(); ++index) {
      if ((sources[index].role == DatasetRole::kWeak) == is_weak)
        datasets[index] = load_annotations(sources[index], uses_soft_labels, vocabulary);
    }
  }
  return datasets;
}

}  // namespace sed
