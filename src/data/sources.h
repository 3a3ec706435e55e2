#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "annotations/labels.h"
#include "config/settings.h"

namespace sed {

/// How a dataset is used. A batch contains the first three roles, in this order.
enum class DatasetRole : uint8_t { kStrong, kWeak, kUnlabelled, kTest };

std::string_view get_role_name(DatasetRole role);

struct DatasetSource {
  std::string name;
  DatasetRole role;
  std::filesystem::path audio_directory;
  std::filesystem::path labels_path;  // a table or a directory of label files; empty if unlabelled
  LabelOptions label_options;
  int64_t channel = 0;  // 1-based; 0 downmixes all channels
};

struct AnnotatedDataset : DatasetSource {
  std::vector<Annotation> annotations;
  std::vector<std::string> unannotated_files;  // audio files that the labels do not list
  BandsByClass bands;

  /// Names of the annotations created for a .txt file without labels, such as a recorder's CONFIG.TXT. They are not
  /// counted as recordings, but the shard names and data digests of existing runs include them.
  std::set<std::string> sidecar_files;
};

/// Returns the datasets in the DESED directory `settings.root`, if it is set, followed by those in `data.sets`.
std::vector<DatasetSource> find_datasets(const DataSettings& settings);

/// Reads each dataset's labels and matches them to its audio files, without opening any audio.
/// `uses_soft_labels` applies to the training datasets: a test dataset never has soft labels.
std::vector<AnnotatedDataset> load_dataset_annotations(const std::vector<DatasetSource>& sources,
                                                       bool uses_soft_labels = true);

}  // namespace sed
