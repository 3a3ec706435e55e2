#include "report/run_report.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include "base/format.h"
#include "base/text.h"
#include "config/schema.h"
#include "metrics/psds.h"
#include "report/charts.h"

// Each section of the report is built by one function. They are defined in page order.
namespace sed {
namespace {

using Runs = std::vector<RunSummary>;

/// Returns `name`, prefixed with the run's name if several runs are compared.
std::string format_label(const Runs& runs, const RunSummary& run, const std::string& name) {
  return runs.size() == 1 ? name : format_string("{}: {}", run.name, name);
}

std::string format_metric(const EvaluatedSystem& system, const std::string& dataset_name, Metric metric,
                          MetricValues Metrics::* variant = &Metrics::values) {
  return ChartRow{.values = system.get_metric_values(dataset_name, metric, variant)}.format_summary();
}

/// Returns the stage-1 student and the final system, or only the student if it is the final system.
std::vector<EvaluatedSystem> get_stage1_and_final_systems(const RunSummary& run) {
  if (run.get_primary_dataset().empty()) return {};
  return run.get_stage1_system().is_final ? std::vector{run.get_stage1_system()}
                                          : std::vector{run.get_stage1_system(), run.get_final_system()};
}

std::string describe_primary_datasets(const Runs& runs) {
  std::set<std::string> dataset_names;
  for (const RunSummary& run : runs) dataset_names.insert(run.get_primary_dataset());
  dataset_names.erase("");
  if (dataset_names.size() == 1) return format_string("Evaluated on the dataset '{}'.", *dataset_names.begin());
  return "These runs are evaluated on different datasets, which are named at the top of the page.";
}

SummaryCard make_summary_card(const RunSummary& run) {
  const std::string network = format_string("{}, width {}", run.settings.model.network, run.settings.model.width);
  const std::string dataset_name = run.get_primary_dataset();
  if (dataset_name.empty()) {
    return {run.name, run.colour, "–", run.results ? "no evaluation dataset" : "stage 1 has not finished", network};
  }
  const EvaluatedSystem final_system = run.get_final_system();
  return {run.name, run.colour, format_metric(final_system, dataset_name, Metric::kEventF1Macro),
          "event F1 on " + dataset_name,
          format_string("{}; {}. PSDS1 {}, PSDS2 {}.{}", network, final_system.name,
                        format_metric(final_system, dataset_name, Metric::kPsds1),
                        format_metric(final_system, dataset_name, Metric::kPsds2),
                        dataset_name == run.settings.data.selection
                            ? " This dataset was used for model selection, so its metrics are optimistically biased."
                            : "")};
}

struct MetricColumn {
  const char* title;
  Metric metric;
  MetricValues Metrics::* variant = &Metrics::values;
};

PageTable make_score_table(const Runs& runs, const std::string& dataset_name, const std::string& caption_suffix,
                           const std::vector<MetricColumn>& columns) {
  PageTable table{.header = {"Model"}};
  for (const MetricColumn& column : columns) table.header.emplace_back(column.title);
  std::set<std::string> clip_counts;
  bool is_selection_dataset = false;
  for (const RunSummary& run : runs) {
    if (!std::ranges::contains(run.get_dataset_names(), dataset_name)) continue;
    clip_counts.insert(
        std::to_string(get_dataset_metrics(run.get_stage1_system().results.front(), dataset_name).clip_count));
    is_selection_dataset = is_selection_dataset || dataset_name == run.settings.data.selection;
    for (const EvaluatedSystem& system : run.get_systems()) {
      table.rows.push_back({{format_label(runs, run, system.name)}, system.is_final});
      for (const MetricColumn& column : columns)
        table.rows.back().cells.push_back(format_metric(system, dataset_name, column.metric, column.variant));
    }
  }
  table.caption = format_string(
      "{}, {} clips{}{}", dataset_name, join({clip_counts.begin(), clip_counts.end()}, " or "),
      (clip_counts.size() > 1 ? ", which differ between the runs" : "") + caption_suffix,
      is_selection_dataset ? ". Used for model selection, so these metrics are optimistically biased" : "");
  table.is_collapsed = !caption_suffix.empty() || std::ranges::none_of(runs, [&](const RunSummary& run) {
    return run.get_primary_dataset() == dataset_name;
  });
  return table;
}

Section make_scores_section(const Runs& runs) {
  Section section{
      "Scores",
      "F1 and error rate are macro-averaged over the classes. Single models show the mean and standard deviation over "
      "their folds. A highlighted row is the model that its run selected. PSDS is exact, over all thresholds, unless a "
      "table says otherwise."};
  std::vector<std::string> dataset_names;
  for (const RunSummary& run : runs) {
    std::ranges::copy_if(
        run.get_dataset_names(), std::back_inserter(dataset_names),
        [&](const std::string& dataset_name) { return !std::ranges::contains(dataset_names, dataset_name); });
  }
  std::ranges::stable_partition(dataset_names,
                                [](const std::string& dataset_name) { return dataset_name != "held_out"; });
  for (const std::string& dataset_name : dataset_names) {
    std::vector<MetricColumn> psds_columns = {
        {"PSDS1", Metric::kPsds1}, {"PSDS2", Metric::kPsds2}, {"PSDS", Metric::kPsds}, {"PSDS-CT", Metric::kPsdsCt}};
    std::vector<MetricColumn> all_columns = {{"Event F1", Metric::kEventF1Macro},
                                             {"Error rate", Metric::kErrorRateMacro},
                                             {"Segment F1", Metric::kSegmentF1Macro}};
    all_columns.append_range(psds_columns);
    section.tables.push_back(make_score_table(runs, dataset_name, "", all_columns));
    for (MetricColumn& column : psds_columns) column.variant = &Metrics::psds_at_50_thresholds;
    section.tables.push_back(make_score_table(runs, dataset_name, ", at the papers' 50 thresholds", psds_columns));
  }
  return section;
}

Section make_stages_section(const Runs& runs) {
  Section section{"Stages",
                  "Stage 1 compared with the single models of stage 2 (one dot per fold) and their ensembles. " +
                      describe_primary_datasets(runs)};
  for (const MetricColumn& column :
       {MetricColumn{"Event F1", Metric::kEventF1Macro}, MetricColumn{"PSDS1", Metric::kPsds1}}) {
    std::vector<ChartRow> rows;
    for (const RunSummary& run : runs) {
      if (run.get_primary_dataset().empty()) continue;
      if (runs.size() > 1) rows.push_back({run.name, run.colour});
      for (const EvaluatedSystem& system : run.get_systems())
        rows.push_back({system.name, run.colour, system.get_metric_values(run.get_primary_dataset(), column.metric)});
    }
    if (!rows.empty()) section.plots.push_back(make_dot_chart(column.title, column.title, rows));
  }
  return section;
}

Section make_job_grid_section(const Runs& runs) {
  Section section{
      "Folds × β",
      "Each cell is one job of stage 2, at its best epoch. A dash marks a job that failed or has not finished."};
  for (const RunSummary& run : runs) {
    for (const std::string& dataset_name : run.get_dataset_names()) {
      std::vector<ChartRow> rows;
      for (const EvaluatedSystem& system : run.get_stage2_systems())
        rows.push_back({system.name, run.colour, system.get_metric_values(dataset_name, Metric::kEventF1Macro)});
      if (rows.empty() || (runs.size() > 1 && dataset_name != run.get_primary_dataset())) continue;
      section.plots.push_back(make_heatmap(format_label(runs, run, "Event F1 on " + dataset_name), "fold", rows));
    }
  }
  return section;
}

/// Appends `series` to `curves`, with the loss `term` of each epoch, unless no epoch has that term.
void add_loss_curve(std::vector<Series>& curves, Series series, const TrainingHistory& history,
                    const std::string& term) {
  for (const EpochRecord& record : history) {
    for (const auto& [name, loss] : record.get_all_losses()) {
      if (name == term) series.points.push_back({static_cast<double>(record.epoch), loss});
    }
  }
  if (!series.points.empty()) curves.push_back(std::move(series));
}

/// Appends `series` to `curves`, with the event F1 of `network` in each epoch, unless it was never evaluated.
void add_f1_curve(std::vector<Series>& curves, Series series, const TrainingHistory& history,
                  const std::string& network) {
  for (const EpochRecord& record : history) {
    if (const auto entry = record.metrics_by_network.find(network); entry != record.metrics_by_network.end())
      series.points.push_back({static_cast<double>(record.epoch), entry->second.get_value(Metric::kEventF1Macro)});
  }
  if (!series.points.empty()) curves.push_back(std::move(series));
}

Section make_learning_curves_section(const Runs& runs) {
  Section section{"Learning curves",
                  "Losses are means over each epoch's steps. F1 is measured on the model-selection dataset, before "
                  "post-processing is tuned."};
  const auto add_chart = [&](const std::string& title, const char* y_label, const std::vector<Series>& lines) {
    if (!lines.empty()) section.plots.push_back(make_line_chart(title, "epoch", y_label, lines));
  };
  std::vector<Series> loss_curves;
  std::vector<Series> f1_curves;
  for (const RunSummary& run : runs) {
    add_loss_curve(loss_curves, {runs.size() == 1 ? "total" : run.name, run.colour}, run.stage1_log, "loss");
    for (const std::string term : {"strong", "weak", "consistency"}) {
      if (runs.size() == 1)
        add_loss_curve(loss_curves, {term, get_series_colour(loss_curves.size()), true}, run.stage1_log,
                       term + "_loss");
    }
    add_f1_curve(f1_curves, {format_label(runs, run, "student"), run.colour}, run.stage1_log, "student");
    add_f1_curve(f1_curves, {format_label(runs, run, "teacher"), run.colour, true}, run.stage1_log, "teacher");
  }
  add_chart("Stage 1: loss", "loss", loss_curves);
  add_chart("Stage 1: event F1", "event F1", f1_curves);
  for (const RunSummary& run : runs) {
    loss_curves.clear();
    f1_curves.clear();
    const std::vector<double>& betas = run.settings.stage2.betas;
    for (const auto& [beta, log] : run.job_logs) {
      const Series series{"β " + Json(beta).dump(), get_series_colour(std::ranges::find(betas, beta) - betas.begin())};
      add_loss_curve(loss_curves, series, log, run.settings.stage2.folds > 1 ? "fold_loss" : "loss");
      add_f1_curve(f1_curves, series, log, "student");
    }
    add_chart(format_label(runs, run, "Stage 2: each job's loss"),
              run.settings.stage2.folds > 1 ? "loss on the held-out fold" : "loss", loss_curves);
    add_chart(format_label(runs, run, "Stage 2: each job's event F1"), "event F1", f1_curves);
  }
  return section;
}

/// The per-class metrics of each run's stage-1 and final systems, on the run's primary dataset.
struct ClassScores {
  static constexpr size_t kMaxPlottedClassCount = 40;

  explicit ClassScores(const Runs& runs) {
    for (const RunSummary& run : runs) {
      for (const EvaluatedSystem& system : get_stage1_and_final_systems(run)) {
        models.push_back({format_label(runs, run, system.name), run.colour, !system.is_final});
        auto& metrics_by_class = per_class_metrics.emplace_back();
        const DatasetResult* result = find_dataset_result(system.results.front(), run.get_primary_dataset());
        if (result == nullptr || !result->metrics.per_class) continue;
        for (const ClassMetrics& metrics : *result->metrics.per_class) {
          metrics_by_class[metrics.name] = metrics;
          if (event_counts.emplace(metrics.name, metrics.event_count).second) class_names.push_back(metrics.name);
        }
      }
    }
    std::ranges::stable_sort(class_names, std::greater(),
                             [&](const std::string& class_name) { return event_counts.at(class_name); });
  }

  [[nodiscard]] std::optional<double> find_metric(size_t model_index, const std::string& class_name,
                                                  double ClassMetrics::* metric) const {
    return per_class_metrics[model_index].contains(class_name)
               ? std::optional(per_class_metrics[model_index].at(class_name).*metric)
               : std::nullopt;
  }

  [[nodiscard]] Plot make_plot(const char* title, double ClassMetrics::* metric) const {
    std::vector<std::string> plotted_classes = class_names;
    plotted_classes.resize(std::min(class_names.size(), kMaxPlottedClassCount));
    std::vector<Series> bars = models;
    for (size_t model_index = 0; model_index < bars.size(); ++model_index) {
      for (size_t class_index = 0; class_index < plotted_classes.size(); ++class_index) {
        if (const auto value = find_metric(model_index, plotted_classes[class_index], metric))
          bars[model_index].points.push_back({static_cast<double>(class_index), *value});
      }
    }
    return make_bar_chart(
        format_string("{} for {}", title, plotted_classes == class_names ? "each class" : "the most frequent classes"),
        title, plotted_classes, bars);
  }

  std::vector<Series> models;
  std::vector<std::map<std::string, ClassMetrics>> per_class_metrics;
  std::map<std::string, int64_t> event_counts;
  std::vector<std::string> class_names;  // sorted by descending event count
};

Section make_classes_section(const Runs& runs) {
  const ClassScores scores(runs);
  if (scores.class_names.empty()) return {};
  PageTable table{"Event F1 of every class", {"Class", "Events"}, {}, true};
  for (const Series& model : scores.models) table.header.push_back(model.name);
  for (const std::string& class_name : scores.class_names) {
    table.rows.push_back({{class_name, std::to_string(scores.event_counts.at(class_name))}});
    for (size_t model_index = 0; model_index < scores.models.size(); ++model_index) {
      table.rows.back().cells.push_back(
          ChartRow{.values = {scores.find_metric(model_index, class_name, &ClassMetrics::event_f1)}}.format_summary());
    }
  }
  return {.title = "Classes",
          .note =
              "Sorted by descending event count. A high segment F1 with a low event F1 means that the class is "
              "detected, but with inaccurate onsets or offsets. " +
              describe_primary_datasets(runs),
          .plots = {scores.make_plot("Event F1", &ClassMetrics::event_f1),
                    scores.make_plot("Segment F1", &ClassMetrics::segment_f1)},
          .tables = {table}};
}

Section make_postprocessing_section(const Runs& runs) {
  Section section{"Tuned post-processing",
                  "The per-class parameters that convert the final model's frame scores to events. They override the "
                  "configured values."};
  for (const RunSummary& run : runs) {
    const EvaluatedSystem final_system = run.get_final_system();
    const DatasetResult* result = find_dataset_result(final_system.results.front(), run.settings.data.selection);
    if (result == nullptr || result->tuned_rules.empty()) continue;
    PageTable table{format_label(runs, run, "Tuned on " + run.settings.data.selection), {"Class"}, {}, runs.size() > 1};
    const Json rule_fields = EventRule();
    for (const auto& field : rule_fields.items()) table.header.push_back(field.key());
    for (const auto& [class_name, rule] : result->tuned_rules) {
      table.rows.push_back({{class_name}});
      for (const Json& value : Json(rule)) table.rows.back().cells.push_back(value.dump());
    }
    section.tables.push_back(table);
  }
  return section;
}

Section make_roc_section(const Runs& runs) {
  Section section{
      "PSD-ROC",
      "Computed over all thresholds. The legend gives each PSDS, which is the normalised area under its curve. " +
          describe_primary_datasets(runs)};
  const std::array<MetricColumn, 4> scenarios = {{{"PSDS1: strict timing", Metric::kPsds1},
                                                  {"PSDS2: loose timing, cross-triggers penalised", Metric::kPsds2},
                                                  {"PSDS: no cross-trigger penalty", Metric::kPsds},
                                                  {"PSDS-CT: full cross-trigger penalty", Metric::kPsdsCt}}};
  for (const MetricColumn& scenario : scenarios) {
    const std::string key = get_metric_name(scenario.metric);
    std::vector<Series> lines;
    for (const RunSummary& run : runs) {
      for (const EvaluatedSystem& system : get_stage1_and_final_systems(run)) {
        const auto& curves = system.is_final ? run.illustrations.final_curves : run.illustrations.stage1_curves;
        if (!curves.contains(key)) continue;
        Series& line =
            lines.emplace_back(format_string("{} ({})", format_label(runs, run, system.name),
                                             format_metric(system, run.get_primary_dataset(), scenario.metric)),
                               run.colour, !system.is_final);
        const double sample_interval =
            kMaxFalsePositivesPerHour / static_cast<double>(std::max<size_t>(curves.at(key).size(), 2) - 1);
        for (const double true_positive_ratio : curves.at(key))
          line.points.push_back({sample_interval * static_cast<double>(line.points.size()), true_positive_ratio});
      }
    }
    if (!lines.empty())
      section.plots.push_back(make_line_chart(scenario.title, "effective false positives per hour",
                                              "effective true positive ratio", lines));
  }
  return section;
}

Section make_clips_section(const Runs& runs, const RunSummary& run) {
  Section section{
      format_label(runs, run, "Best and worst clips"),
      format_string("The final model's detections on '{}': the clips with the highest F1 on the left, and the "
                    "lowest on the right.",
                    run.get_primary_dataset())};
  for (const Timeline& clip : run.illustrations.clips) section.plots.push_back(draw_timeline(clip));
  return section;
}

Section make_settings_section(const Runs& runs) {
  PageTable all_settings{"All settings", {"Key"}, {}, true};
  std::vector<Json> fields;
  for (const RunSummary& run : runs) {
    all_settings.header.push_back(run.name);
    fields.push_back(get_all_fields(run.settings));
  }
  PageTable differences{"Settings that differ between the runs", all_settings.header};
  for (const auto& field : fields.front().items()) {
    PageTable::Row row{{field.key()}};
    for (const Json& run_fields : fields)
      row.cells.push_back(run_fields.at(field.key()).dump(-1, ' ', false, Json::error_handler_t::replace));
    all_settings.rows.push_back(row);
    if (std::set(row.cells.begin() + 1, row.cells.end()).size() > 1) differences.rows.push_back(row);
  }
  return {.title = "Settings",
          .tables = differences.rows.empty() ? std::vector{all_settings} : std::vector{differences, all_settings}};
}

}  // namespace

Page make_report_page(const Runs& runs) {
  Page page{.title = runs.size() == 1 ? "Sound event detection: " + runs.front().name
                                      : format_string("Sound event detection: {} runs compared", runs.size()),
            .sections = {make_scores_section(runs), make_stages_section(runs), make_job_grid_section(runs),
                         make_learning_curves_section(runs), make_classes_section(runs),
                         make_postprocessing_section(runs), make_roc_section(runs)}};
  for (const RunSummary& run : runs) {
    page.summary_cards.push_back(make_summary_card(run));
    page.sections.push_back(make_clips_section(runs, run));
  }
  page.sections.push_back(make_settings_section(runs));
  return page;
}

}  // namespace sed
