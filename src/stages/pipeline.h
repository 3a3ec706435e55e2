#pragma once

#include <optional>
#include <string>
#include <vector>

#include "distributed/communicator.h"
#include "results/run_results.h"
#include "runtime/execution_context.h"
#include "serialization/run_directory.h"

namespace sed {

/// As a `last_stage`, stops the pipeline before the stages of `get_stages`.
inline constexpr const char* kPreprocessStage = "preprocess";

/// The command-line options of a pipeline command. Each field may be empty.
struct PipelineRequest {
  std::string config;  // name of a shipped configuration, or path of a TOML file
  std::string data_directory;
  std::string output_directory;
  std::string init_model;              // model file or run directory to fine-tune
  std::vector<std::string> overrides;  // "key=value"
};

/// A validated `PipelineRequest`.
struct PipelinePlan {
  Settings settings;
  RunDirectory run_directory;
  std::string last_stage;  // a stage's name
};

/// Loads the settings of `request`, and validates them against the run directory. Collective.
PipelinePlan plan_pipeline(const Communicator& world, const PipelineRequest& request, const std::string& last_stage);

/// The results of a run's finished stages, and how they were measured.
struct PipelineResult {
  RunDirectory directory;
  RunResults results;
  std::vector<std::string> dataset_names;  // of the evaluation datasets
  std::string selection_dataset_name;      // empty if there is no selection dataset
  bool is_postprocessing_tuned = false;
  bool has_report = false;
};

/// Runs every incomplete stage up to and including `plan.last_stage`, and returns the results so far: nullopt on ranks
/// other than 0, and after preprocessing alone. Collective: every rank must call it.
std::optional<PipelineResult> run_pipeline(const Communicator& world, ExecutionContext context,
                                           const PipelinePlan& plan);

}  // namespace sed
