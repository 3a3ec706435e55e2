#include "commands/results_table.h"

#include <array>

#include "base/text.h"
#include "command_line.h"

namespace sed {
namespace {

constexpr int kModelNameWidth = 20;

struct ResultColumn {
  std::string_view title;
  Metric metric;
};
constexpr std::array<ResultColumn, 4> kResultColumns = {{{"   event F1", Metric::kEventF1Macro},
                                                         {"  error rate", Metric::kErrorRateMacro},
                                                         {"  psds1", Metric::kPsds1},
                                                         {"  psds2", Metric::kPsds2}}};

std::string format_results_header(const PipelineResult& run) {
  std::string dataset_titles(kModelNameWidth, ' ');
  std::string column_titles = dataset_titles;
  for (const std::string& dataset_name : run.dataset_names) {
    dataset_titles.resize(std::max(dataset_titles.size(), column_titles.size()), ' ');
    dataset_titles += format_string("   {}{}, {} clips", replace_control_characters(dataset_name),
                                    dataset_name == run.selection_dataset_name ? "*" : "",
                                    get_dataset_metrics(run.results.stage1.datasets, dataset_name).clip_count);
    for (const ResultColumn& column : kResultColumns) column_titles += column.title;
  }
  return format_string("\n{}\n{}\n", dataset_titles, column_titles);
}

std::string format_results_rows(const PipelineResult& run) {
  std::string text;
  const auto add_row = [&](const std::string& model_name, const DatasetResults& datasets) {
    text += format_string("{:<{}}", model_name, kModelNameWidth);
    for (const std::string& dataset_name : run.dataset_names) {
      for (const auto& [title, metric] : kResultColumns)
        text += format_string("{:>{}.3f}", get_dataset_metrics(datasets, dataset_name).get_value(metric), title.size());
    }
    text += '\n';
  };
  const RunResults& results = run.results;
  add_row("stage 1 student", results.stage1.datasets);
  if (results.stage1.teacher_datasets) add_row("stage 1 teacher", *results.stage1.teacher_datasets);
  for (const JobResult& job : results.jobs) {
    if (job.model) {
      add_row(job.name, job.model->datasets);
    } else {
      text += format_string("{:<{}}   failed\n", job.name, kModelNameWidth);
    }
  }
  for (const EnsembleResult& ensemble : results.ensembles) add_row("ensemble " + ensemble.name, ensemble.datasets);
  if (results.distilled) add_row("distilled", results.distilled->datasets);
  return text;
}

/// Returns a note for each evaluation dataset that has no events of some of the model's classes.
std::string format_absent_classes(const PipelineResult& run) {
  std::string text;
  for (const std::string& dataset_name : run.dataset_names) {
    const std::optional<AveragedClasses> classes =
        get_dataset_metrics(run.results.stage1.datasets, dataset_name).averaged_classes;
    if (!classes || classes->excluded.empty()) continue;
    text += format_string("The means of '{}' are over the classes that it has ({}). It has no events of: {}\n",
                          dataset_name, classes->included.size(), join_truncated(classes->excluded));
  }
  return replace_control_characters(text);
}

/// Returns a warning with the most likely cause if the final model's event F1 is near 0 on the first evaluation
/// dataset.
std::string diagnose_low_f1(const PipelineResult& run) {
  constexpr double kLowF1 = 0.05;
  constexpr double kUsefulScore = 0.3;
  const RunResults& results = run.results;
  const std::string& dataset_name = run.dataset_names.front();
  const Metrics& metrics = get_dataset_metrics(
      results.selected_ensemble ? results.selected_ensemble->datasets : results.stage1.datasets, dataset_name);
  const double event_f1 = metrics.get_value(Metric::kEventF1Macro);
  if (event_f1 >= kLowF1) return "";
  const char* cause =
      "The model has not learned these classes. Train for more steps, and check in the report that the labels line up "
      "with the audio";
  if (find_metric_value(metrics.values, Metric::kSegmentF1Macro) > kUsefulScore) {
    cause =
        "The model finds the sounds, but their onsets and offsets miss the 0.2 s collar. Set events.tune=true, or "
        "train for more steps";
  } else if (metrics.get_value(Metric::kPsds2) > kUsefulScore) {
    cause =
        "The scores separate the classes, but not at events.threshold. Set events.tune=true, or train for more steps";
  }
  return format_string("\nwarning: the event F1 on '{}' is only {:.3f}. {}.\n",
                       replace_control_characters(dataset_name), event_f1, cause);
}

std::string format_results_table(const PipelineResult& run) {
  if (run.dataset_names.empty()) return "";
  std::string text = format_results_header(run) + format_results_rows(run);
  text += "\nF1 and error rate are macro-averaged over the classes. PSDS is exact, over all thresholds.\n";
  text += format_absent_classes(run);
  if (!run.selection_dataset_name.empty()) {
    text += format_string(
        "* This dataset was used to select {}, so its metrics are optimistically biased.\n",
        run.is_postprocessing_tuned ? "the models and their thresholds and filters" : "the epochs and the ensemble");
  }
  return text + diagnose_low_f1(run);
}

std::string format_output_paths(const PipelineResult& run) {
  std::string text;
  if (run.results.selected_ensemble) {
    text += format_string("\nThe model to use is {} ({}).\n", run.directory.get_model_path().string(),
                          run.results.selected_ensemble->name);
  }
  if (run.results.distilled)
    text += format_string("The distilled model is {}.\n", run.directory.get_distilled_model_path().string());
  if (run.has_report) text += format_string("The report is {}.\n", run.directory.get_report_path().string());
  return text;
}

}  // namespace

void print_pipeline_result(const std::optional<PipelineResult>& result) {
  if (result) print_result(format_results_table(*result) + format_output_paths(*result));
}

}  // namespace sed
