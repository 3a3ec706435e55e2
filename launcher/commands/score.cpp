#include "base/text.h"
#include "command_line.h"
#include "metrics/score_files.h"

namespace sed {

namespace {

/// Adds a repeatable option whose values are KEY=VALUE. `map` must outlive the parsing.
void add_map_option(CLI::App& command, const std::string& name, const std::string& syntax,
                    std::map<std::string, std::string>& map, const std::string& help) {
  const auto store_entries = [&map, name, syntax](const std::vector<std::string>& entries) {
    for (const std::string& entry : entries) {
      const size_t separator = entry.find('=');
      if (separator == std::string::npos) throw InputError("{} is '{}', but must be {}", name, entry, syntax);
      map[entry.substr(0, separator)] = entry.substr(separator + 1);
    }
  };
  command.add_option_function<std::vector<std::string>>(name, store_entries, help)->type_name(syntax);
}

std::string format_overall_metrics(const Metrics& metrics, const BootstrapResult& bootstrap) {
  std::string text = format_string("{} clips", metrics.clip_count);
  if (!bootstrap.intervals.empty()) text += ", with 95% confidence intervals";
  if (bootstrap.unit == BootstrapUnit::kBlocks) text += format_string(" from {} blocks of time", bootstrap.unit_count);
  text += '\n';
  for (const auto& [metric, value] : metrics.values) {
    const std::string name = get_metric_name(metric);
    text += format_string("{:<24}{:.4f}", name, value);
    if (const auto entry = bootstrap.intervals.find(metric); entry != bootstrap.intervals.end())
      text += format_string("  [{:.4f}, {:.4f}]", entry->second.lower, entry->second.upper);
    if (name.starts_with("psds")) {
      text += metrics.has_exact_psds()
                  ? format_string("  exact; {:.4f} at 50 thresholds", metrics.psds_at_50_thresholds.at(metric))
                  : "  from operating points";
    }
    text += '\n';
  }
  return text;
}

/// `per_class` must not be empty.
std::string format_class_table(const std::vector<ClassMetrics>& per_class) {
  std::string text = format_string("\nevents  event_f1  error_rate  segment_f1  {}class\n",
                                   per_class.front().intersection_f1 ? "intersection_f1  " : "");
  for (const ClassMetrics& metrics : per_class) {
    text += format_string("{:>6}  {:>8.4f}  {:>10.4f}  {:>10.4f}  ", metrics.event_count, metrics.event_f1,
                          metrics.error_rate, metrics.segment_f1);
    if (metrics.intersection_f1) text += format_string("{:>15.4f}  ", *metrics.intersection_f1);
    text += replace_control_characters(metrics.name) + '\n';
  }
  return text;
}

std::string format_averaged_classes(const AveragedClasses& classes) {
  std::string text = format_string("\nMeans are over the classes of the reference ({}): {}\n", classes.included.size(),
                                   join_truncated(classes.included));
  if (!classes.excluded.empty())
    text += format_string("Not in the reference, so not in the means: {}\n", join_truncated(classes.excluded));
  return replace_control_characters(text);
}

std::string format_score_result(const ScoreResult& result) {
  const Metrics& metrics = result.metrics;
  std::string text = format_overall_metrics(metrics, result.bootstrap.value_or(BootstrapResult()));
  if (metrics.per_class) text += format_class_table(*metrics.per_class);
  if (metrics.averaged_classes) text += format_averaged_classes(*metrics.averaged_classes);
  return text;
}

}  // namespace

void add_score_command(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("score", "Score any system's predictions with the DCASE metrics");
  const auto request = std::make_shared<ScoreRequest>();
  const auto add_path_option = [&](const char* name, std::string& path, const char* type, const char* help) {
    return command.add_option(name, path, help)->type_name(type)->check(validate_not_empty);
  };
  add_path_option("--reference", request->reference, "PATH",
                  "The reference events: a label file or table, or a directory of them")
      ->required();
  add_path_option("--predictions", request->predictions, "PATH",
                  "The predicted events: a label file or table, or a directory of them");
  auto* durations_option = add_path_option("--durations", request->durations, "FILE",
                                           "A table of filename and duration, for the intersection metrics");
  auto* operating_points_option = add_path_option("--operating-points", request->operating_points, "DIR",
                                                  "A table of predictions for each threshold, for PSDS");
  operating_points_option->needs(durations_option);
  add_path_option("--scores", request->scores, "DIR", "A table of frame scores for each clip, for exact PSDS")
      ->excludes(operating_points_option);
  add_map_option(command, "--reference-column", "FIELD=NAME", request->reference_columns,
                 "The reference's column for filename, onset, offset, duration, event_label or confidence");
  add_map_option(command, "--prediction-column", "FIELD=NAME", request->prediction_columns,
                 "Like --reference-column, for the predictions and operating points");
  add_map_option(command, "--rename-label", "OLD=NEW", request->label_rules.renamed,
                 "Rename a label in the reference and the predictions");
  command.add_option("--ignore-label", request->label_rules.ignored, "Exclude the events with this label")
      ->type_name("LABEL");
  command
      .add_option("--bootstrap", request->resample_count,
                  "Report 95% confidence intervals from this many resamples, such as 1000")
      ->check(CLI::Range(20, 100'000));
  command.add_option("--seed", request->seed, "Random seed for the bootstrap resamples");
  const CLI::Option* json_flag = command.add_flag("--json", "Print one line of JSON");
  command.callback([request, json_flag] {
    const ScoreResult result = score_files(*request);
    print_result(*json_flag ? Json(result).dump() + '\n' : format_score_result(result));
  });
}

}  // namespace sed
