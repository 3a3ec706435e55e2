#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "config/settings.h"
#include "report/timeline.h"
#include "results/history.h"
#include "results/run_results.h"

namespace sed {

/// The parts of a report that are computed from the dataset. They are stored in the run directory, so that runs can be
/// compared without their datasets.
struct Illustrations {
  /// A PSD-ROC for each PSDS scenario, sampled at equal intervals from 0 to 100 false positives per hour.
  using Curves = std::map<std::string, std::vector<double>>;

  Curves stage1_curves;
  Curves final_curves;
  std::vector<Timeline> clips;  // the clips with the final model's highest and lowest F1
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Illustrations, stage1_curves, final_curves, clips)

/// One row of a results table: a stage-1 model, the stage-2 models of one β, or an ensemble.
struct EvaluatedSystem {
  std::string name;
  std::vector<DatasetResults> results;  // one entry per model; empty for a job without a result
  bool is_final = false;

  /// Returns one value for each model. `variant` selects the exact values, or PSDS at 50 thresholds.
  [[nodiscard]] std::vector<std::optional<double>> get_metric_values(
      const std::string& dataset_name, Metric metric, MetricValues Metrics::* variant = &Metrics::values) const;
};

/// The input of a report for one run. For an unfinished run, later stages' fields are empty.
struct RunSummary {
  std::string name;
  std::string colour;
  Settings settings;
  std::optional<RunResults> results;  // nullopt until stage 1 has finished
  TrainingHistory stage1_log;
  std::multimap<double, TrainingHistory> job_logs;  // keyed by β
  Illustrations illustrations;

  /// Returns the names of the evaluated datasets, in the order of results.json.
  [[nodiscard]] std::vector<std::string> get_dataset_names() const;

  /// Returns the name of the dataset that the plots show: preferably one that was not used for model selection. Empty
  /// if no dataset has been evaluated.
  [[nodiscard]] std::string get_primary_dataset() const;

  [[nodiscard]] EvaluatedSystem get_stage1_system() const;
  [[nodiscard]] std::vector<EvaluatedSystem> get_stage2_systems() const;
  [[nodiscard]] std::vector<EvaluatedSystem> get_systems() const;

  /// Returns the selected ensemble, or the stage-1 student if no ensemble was selected.
  [[nodiscard]] EvaluatedSystem get_final_system() const;
};

}  // namespace sed
