#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "metrics/metrics.h"

namespace sed {

/// Loss terms by name. The first is the loss that is minimised.
using NamedLosses = std::vector<std::pair<std::string, double>>;

/// One completed epoch: a line of log.jsonl.
struct EpochRecord {
  int64_t epoch = 0;   // 1-based
  int64_t step = 0;    // the epoch's last step
  NamedLosses losses;  // means over the epoch's steps
  double learning_rate = 0;
  std::optional<double> fold_loss;  // the loss on a stage-2 job's held-out fold
  std::string selection_dataset_name;
  std::map<std::string, Metrics> metrics_by_network;  // on the selection dataset; empty if there is none

  /// Returns `losses`, followed by the fold loss if there is one.
  [[nodiscard]] NamedLosses get_all_losses() const;

  /// Returns the student's macro event F1, which selects the best epoch. Throws if there is no selection dataset.
  [[nodiscard]] double get_selection_score() const;
};

void to_json(Json& json, const EpochRecord& record);
void from_json(const Json& json, EpochRecord& record);

/// One record per completed epoch. Schedules and the best epoch are pure functions of the history.
using TrainingHistory = std::vector<EpochRecord>;

/// The part of a checkpoint that is not tensors.
struct TrainingProgress {
  int64_t step = 0;
  NamedLosses loss_sums;  // over the current epoch
  TrainingHistory history;
};

void to_json(Json& json, const TrainingProgress& progress);
void from_json(const Json& json, TrainingProgress& progress);

/// Replaces log.jsonl in `directory` atomically, so that a crash never leaves an extra or partial line.
void write_history(const std::filesystem::path& directory, const TrainingHistory& history);

/// Parses log.jsonl in `directory`. Returns an empty history if the file does not exist.
TrainingHistory read_history(const std::filesystem::path& directory);

/// Counts the completed epochs in log.jsonl in `directory`. Cheaper than loading the checkpoint, but may lag behind it.
int64_t count_logged_epochs(const std::filesystem::path& directory);

}  // namespace sed
