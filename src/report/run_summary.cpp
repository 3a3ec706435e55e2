#include "report/run_summary.h"

#include <algorithm>

#include "base/format.h"

namespace sed {

std::vector<std::optional<double>> EvaluatedSystem::get_metric_values(const std::string& dataset_name, Metric metric,
                                                                      MetricValues Metrics::* variant) const {
  std::vector<std::optional<double>> values;
  values.reserve(results.size());
  for (const DatasetResults& datasets : results) {
    const DatasetResult* result = find_dataset_result(datasets, dataset_name);
    values.push_back(result != nullptr ? find_metric_value(result->metrics.*variant, metric) : std::nullopt);
  }
  return values;
}

std::vector<std::string> RunSummary::get_dataset_names() const {
  std::vector<std::string> names;
  if (results) std::ranges::transform(results->stage1.datasets, std::back_inserter(names), &DatasetResult::name);
  return names;
}

std::string RunSummary::get_primary_dataset() const {
  const std::vector<std::string> names = get_dataset_names();
  const auto get_sort_key = [&](const std::string& dataset_name) {
    return std::pair(dataset_name == "held_out", dataset_name == settings.data.selection);
  };
  return names.empty() ? "" : std::ranges::min(names, {}, get_sort_key);
}

EvaluatedSystem RunSummary::get_stage1_system() const {
  if (!results) return {"stage 1", std::vector<DatasetResults>(1), true};
  return {"stage 1", std::vector(1, results->stage1.datasets),
          !results->selected_ensemble || results->selected_ensemble->name == EnsembleResult::kStage1Name};
}

std::vector<EvaluatedSystem> RunSummary::get_stage2_systems() const {
  std::vector<EvaluatedSystem> systems;
  if (!results || results->jobs.empty()) return systems;
  for (const double beta : settings.stage2.betas) {
    EvaluatedSystem& system =
        systems.emplace_back("β " + Json(beta).dump(), std::vector<DatasetResults>(settings.stage2.folds));
    for (const JobResult& job : results->jobs) {
      if (job.beta == beta && job.model) system.results.at(job.fold) = job.model->datasets;
    }
  }
  return systems;
}

std::vector<EvaluatedSystem> RunSummary::get_systems() const {
  if (!results) return {};
  std::vector<EvaluatedSystem> systems = {get_stage1_system()};
  if (const auto& teacher = results->stage1.teacher_datasets)
    systems.emplace_back("stage 1, teacher", std::vector(1, *teacher));
  for (const EvaluatedSystem& system : get_stage2_systems())
    systems.push_back({"single, " + system.name, system.results});
  for (const EnsembleResult& ensemble : results->ensembles) {
    systems.emplace_back(ensemble.beta ? "ensemble, β " + Json(*ensemble.beta).dump()
                                       : format_string("ensemble, top {}", ensemble.members.size()),
                         std::vector(1, ensemble.datasets),
                         results->selected_ensemble && ensemble.name == results->selected_ensemble->name);
  }
  if (results->distilled) systems.emplace_back("distilled", std::vector(1, results->distilled->datasets));
  return systems;
}

EvaluatedSystem RunSummary::get_final_system() const {
  const std::vector<EvaluatedSystem> systems = get_systems();
  const auto found = std::ranges::find(systems, true, &EvaluatedSystem::is_final);
  return found == systems.end() ? get_stage1_system() : *found;
}

}  // namespace sed
