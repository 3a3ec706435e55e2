#include "inference/ensemble.h"

#include <algorithm>
#include <functional>
#include <ranges>

#include "base/text.h"
#include "experiment/results.h"
#include "experiment/run_outputs.h"
#include "models/model_file.h"
#include "stages/stages.h"
#include "telemetry/log.h"
#include "training/evaluation.h"

namespace sed {
namespace {

std::vector<std::string> get_job_names(const std::vector<Stage2Job>& jobs,
                                       const std::function<bool(const Stage2Job&)>& predicate) {
  std::vector<std::string> names;
  for (const Stage2Job& job : jobs) {
    if (predicate(job)) names.push_back(job.name);
  }
  return names;
}

/// Returns the candidate ensembles of the 2021 paper: one for each β, made of that β's folds.
std::vector<EnsembleResult> build_fold_ensembles(const RunContext& run) {
  std::vector<EnsembleResult> ensembles;
  for (const double beta : run.settings.stage2.betas) {
    const auto get_fold_names = [&](bool succeeded) {
      return get_job_names(run.jobs,
                           [&](const Stage2Job& job) { return job.beta == beta && job.has_succeeded() == succeeded; });
    };
    const std::vector<std::string> missing = get_fold_names(false);
    if (!missing.empty())
      log::warn("the ensemble {} lacks {}, which failed", format_beta_name(beta), join(missing, ", "));
    ensembles.push_back(
        {.name = format_beta_name(beta), .beta = beta, .members = get_fold_names(true), .failed_jobs = missing});
  }
  return ensembles;
}

/// Returns the candidate ensembles of the 2022 paper: the best k jobs, for each k up to ensemble.top_k.
std::vector<EnsembleResult> build_top_k_ensembles(const RunContext& run) {
  const std::vector<std::string> missing = get_job_names(run.jobs, std::not_fn(&Stage2Job::has_succeeded));
  if (!missing.empty()) log::warn("the ensembles are selected without {}, which failed", join(missing, ", "));
  std::multimap<double, std::string, std::greater<>> ranking;
  for (const Stage2Job& job : run.jobs) {
    if (job.has_succeeded())
      ranking.emplace(run.get_selection_score(read_model_result(run, job.get_result_path()).datasets), job.name);
  }
  std::vector<EnsembleResult> ensembles;
  std::vector<std::string> members;
  for (const auto& ranked_job : ranking | std::views::take(run.settings.ensemble.top_k)) {
    members.push_back(ranked_job.second);
    ensembles.push_back({.name = format_string("top{}", members.size()), .members = members, .failed_jobs = missing});
  }
  // Without a selection dataset all candidates tie and the first is selected, so put the largest first.
  if (run.corpus.selection_dataset.clips.empty()) std::ranges::reverse(ensembles);
  return ensembles;
}

void save_ensemble(const RunContext& run, const ModelSpec& spec, const std::vector<fs::path>& model_paths) {
  std::vector<NamedTensors> members;
  members.reserve(model_paths.size());
  for (const fs::path& path : model_paths)
    members.push_back(load_model(path, {.precision = run.context.precision}).front().parameter_store().state_dict());
  save_model(run.directory.get_model_path(), spec, members);
}

std::vector<std::string> get_succeeded_job_names(const RunContext& run) {
  return get_job_names(run.jobs, &Stage2Job::has_succeeded);
}

void select_and_save_ensemble(const RunContext& run) {
  const std::vector<std::string> jobs = get_succeeded_job_names(run);
  std::vector<EnsembleResult> ensembles =
      run.settings.ensemble.top_k > 0 ? build_top_k_ensembles(run) : build_fold_ensembles(run);
  std::erase_if(ensembles, [](const EnsembleResult& ensemble) { return ensemble.members.empty(); });
  std::map<std::string, ModelSpec> specs;
  for (EnsembleResult& ensemble : ensembles) {
    const EvaluationResult evaluation =
        run.evaluate_scores(compute_ensemble_scores(get_ensemble_members(run, ensemble)));
    ensemble.datasets = evaluation.datasets;
    specs[ensemble.name] = evaluation.spec;
  }

  const ModelResult stage1 = read_model_result(run, run.directory.get_stage1_result_path());
  EnsembleResult selected{
      .name = EnsembleResult::kStage1Name, .best_epoch = stage1.best_epoch, .datasets = stage1.datasets};
  selected.members = {selected.name};
  const auto get_score = [&](const EnsembleResult& ensemble) { return run.get_selection_score(ensemble.datasets); };
  const auto best = std::ranges::max_element(ensembles, {}, get_score);
  std::vector<fs::path> model_paths;
  if (ensembles.empty() || (run.settings.ensemble.compare_stage1 && get_score(selected) > get_score(*best))) {
    model_paths.push_back(run.directory.get_stage1_model_path("student"));
    specs[selected.name] = load_model(model_paths.front(), {}).front().spec();
  } else {
    selected = *best;
    for (const Stage2Job& job : get_ensemble_members(run, selected)) model_paths.push_back(job.get_model_path());
  }
  validate_run_outputs(run.directory);
  // The report is not archived, because it detects a new ensemble by its digest.
  archive_outputs(run.directory, {run.directory.get_distil_directory(), run.directory.get_model_path()});
  save_ensemble(run, specs.at(selected.name), model_paths);
  write_json(run.directory.get_ensembles_path(), EnsembleSelection{jobs, selected, ensembles});
}

}  // namespace

std::vector<Stage2Job> get_ensemble_members(const RunContext& run, const EnsembleResult& ensemble) {
  std::vector<Stage2Job> members;
  for (const std::string& name : ensemble.members) {
    std::ranges::copy_if(run.jobs, std::back_inserter(members), [&](const Stage2Job& job) { return job.name == name; });
  }
  return members;
}

NamedTensors compute_ensemble_scores(const std::vector<Stage2Job>& members) {
  std::map<std::string, std::vector<at::Tensor>> scores_by_dataset;
  for (const Stage2Job& job : members) {
    for (const auto& [dataset_name, scores] : read_safetensors(job.get_scores_path(), Stage2Job::kScoresFormat).tensors)
      scores_by_dataset[dataset_name].push_back(scores);
  }
  NamedTensors means;
  for (const auto& [dataset_name, scores] : scores_by_dataset) means[dataset_name] = compute_ensemble_mean(scores);
  return means;
}

bool is_ensemble_up_to_date(const RunContext& run) {
  return std::ranges::is_permutation(read_ensembles(run).succeeded_jobs, get_succeeded_job_names(run));
}

void select_ensemble(const RunContext& run) {
  run.world.run_on_root([&] { select_and_save_ensemble(run); });
}

}  // namespace sed
