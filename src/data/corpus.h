#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "data/clip.h"
#include "data/preprocess.h"
#include "data/split.h"

namespace sed {

/// Counts of one dataset's used recordings, and the reasons why the others are excluded.
struct DatasetStatistics {
  std::string name;
  DatasetRole role;
  int64_t recording_count = 0;
  double total_seconds = 0;
  std::map<std::string, int64_t> label_counts;  // events or tags per class
  int64_t merged_event_count = 0;               // events merged into an overlapping event of their class
  int64_t out_of_range_event_count = 0;         // events that start after the end of their recording
  std::vector<std::string> unannotated_files;
  std::map<std::string, std::string> skip_reasons;  // by file name
  std::map<std::string, std::string> duplicates;    // file name to the evaluation recording that it duplicates
  std::vector<std::pair<std::string, std::string_view>> splits;  // file name and train, held_out or test
};

/// The dataset digests and the split stored in run.json. The split is reused while the digests match.
struct ManifestData {
  std::map<std::string, std::string> digests;
  std::optional<DataSplit> split;  // absent if run.json has no "split" key
};

/// All datasets of a run, backed by memory-mapped shards.
struct Corpus {
  /// Throws InputError if more than half of a dataset's recordings are unusable, or if there are no training labels.
  Corpus(const std::vector<AnnotatedDataset>& datasets, const std::vector<PlannedShard>& shard_plan,
         const Settings& settings, const std::optional<ManifestData>& manifest_data = std::nullopt);

  /// Reads every page of the mapped features, so that the first epoch does not stall on page faults.
  void prefault_features() const;

  /// Returns the weak and unlabelled clips, ordered by `pseudo_label_row`.
  [[nodiscard]] Clips get_pseudo_label_clips() const;

  /// Returns the held-out dataset, unless it is empty, followed by the test datasets.
  [[nodiscard]] std::vector<const EvaluationDataset*> get_evaluation_datasets() const;

  std::vector<Shard> shards;
  std::vector<std::string> classes;                            // of the training labels; sorted
  std::map<std::string, std::vector<double>> event_durations;  // in seconds, of the strong training clips; sorted
  Normalisation normalisation;
  DataSplit split;
  Clips training_clips;
  EvaluationDataset held_out_dataset{.name = "held_out"};  // strong clips excluded from training
  std::vector<EvaluationDataset> test_datasets;
  EvaluationDataset selection_dataset;  // the held-out or test dataset used for model selection
  std::vector<DatasetStatistics> dataset_statistics;
  std::map<std::string, std::string> digests;  // per dataset: hash of file names, labels and audio
};

}  // namespace sed
