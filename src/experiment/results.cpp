#include "experiment/results.h"

#include "experiment/run_outputs.h"

namespace sed {
namespace {

void validate_dataset_results(const RunContext& run, const DatasetResults& results) {
  for (const EvaluationDataset* dataset : run.corpus.get_evaluation_datasets()) {
    for (const Metric metric : {Metric::kEventF1Macro, Metric::kErrorRateMacro, Metric::kPsds1, Metric::kPsds2})
      std::ignore = get_dataset_metrics(results, dataset->name).get_value(metric);
  }
}

JobResult read_job_result(const RunContext& run, const Stage2Job& job) {
  JobResult result{.name = job.name, .beta = job.beta, .fold = job.fold};
  if (job.has_succeeded()) {
    result.model = read_model_result(run, job.get_result_path());
  } else {
    read_and_convert_json(job.get_failure_path(),
                          [&](const Json& json) { json.at("error").get_to(result.error_message); });
  }
  return result;
}

}  // namespace

ModelResult read_model_result(const RunContext& run, const fs::path& path) {
  ModelResult result;
  read_and_convert_json(path, [&](const Json& json) {
    json.get_to(result);
    validate_dataset_results(run, result.datasets);
    if (path != run.directory.get_stage1_result_path()) return;
    if (!result.teacher_datasets) throw std::runtime_error("the key /teacher is missing");
    validate_dataset_results(run, *result.teacher_datasets);
  });
  return result;
}

EnsembleSelection read_ensembles(const RunContext& run) {
  EnsembleSelection selection;
  read_and_convert_json(run.directory.get_ensembles_path(), [&](const Json& json) {
    json.get_to(selection);
    validate_dataset_results(run, selection.selected.datasets);
    for (const EnsembleResult& candidate : selection.candidates) validate_dataset_results(run, candidate.datasets);
  });
  return selection;
}

RunResults write_results(const RunContext& run) {
  RunResults results{.stage1 = read_model_result(run, run.directory.get_stage1_result_path())};
  if (path_exists(run.directory.get_ensembles_path())) {
    EnsembleSelection selection = read_ensembles(run);
    results.selected_ensemble = std::move(selection.selected);
    results.ensembles = std::move(selection.candidates);
  }
  if (path_exists(run.directory.get_distil_result_path()))
    results.distilled = read_model_result(run, run.directory.get_distil_result_path());
  for (const Stage2Job& job : run.jobs) {
    if (job.has_succeeded() || job.has_failed()) results.jobs.push_back(read_job_result(run, job));
  }
  validate_run_outputs(run.directory);
  write_json(run.directory.get_results_path(), results);
  return results;
}

}  // namespace sed
