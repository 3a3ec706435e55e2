#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "config/settings.h"
#include "metrics/metrics.h"

namespace sed {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EventRule, threshold, median_frames, box_frames, merge_ratio)

/// The result of one model or ensemble on one evaluation dataset.
struct DatasetResult {
  std::string name;
  Metrics metrics;
  bool is_used_for_selection = false;
  std::vector<std::pair<std::string, EventRule>> tuned_rules;  // by class; empty unless tuned on this dataset
};

using DatasetResults = std::vector<DatasetResult>;

/// Returns nullptr if `results` has no dataset named `dataset_name`.
const DatasetResult* find_dataset_result(const DatasetResults& results, const std::string& dataset_name);

/// Throws if `results` has no dataset named `dataset_name`.
const Metrics& get_dataset_metrics(const DatasetResults& results, const std::string& dataset_name);

/// The result.json of stage 1, of a stage-2 job, or of distillation.
struct ModelResult {
  std::optional<int64_t> epoch_count;  // only for a stage-2 job, which may stop early
  int64_t best_epoch = 0;
  DatasetResults datasets;
  std::optional<DatasetResults> teacher_datasets;  // only for stage 1
};

struct JobResult {
  std::string name;
  double beta = 0;
  int64_t fold = 0;
  std::optional<ModelResult> model;  // nullopt if the job failed
  std::string error_message;         // why the job failed
};

/// An ensemble of stage-2 jobs, or the stage-1 student as a candidate for the final model.
struct EnsembleResult {
  static constexpr const char* kStage1Name = "stage1";

  std::string name;
  std::optional<double> beta;        // only for an ensemble of one β's folds
  std::vector<std::string> members;  // job names
  std::vector<std::string> failed_jobs;
  std::optional<int64_t> best_epoch;  // only for the stage-1 student
  DatasetResults datasets;
};

/// The contents of ensembles.json.
struct EnsembleSelection {
  std::vector<std::string> succeeded_jobs;
  EnsembleResult selected;
  std::vector<EnsembleResult> candidates;  // without the stage-1 student
};

/// The contents of results.json: the results of the finished stages.
struct RunResults {
  ModelResult stage1;
  std::optional<EnsembleResult> selected_ensemble;
  std::vector<EnsembleResult> ensembles;
  std::optional<ModelResult> distilled;
  std::vector<JobResult> jobs;  // those that have succeeded or failed
};

void to_json(Json& json, const ModelResult& result);
void from_json(const Json& json, ModelResult& result);
void to_json(Json& json, const JobResult& result);
void from_json(const Json& json, JobResult& result);
void to_json(Json& json, const EnsembleResult& result);
void from_json(const Json& json, EnsembleResult& result);
void to_json(Json& json, const EnsembleSelection& selection);
void from_json(const Json& json, EnsembleSelection& selection);
void to_json(Json& json, const RunResults& results);
void from_json(const Json& json, RunResults& results);

}  // namespace sed
