#include "metrics/metrics.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"

namespace sed {
namespace {

/// Indexed by Metric.
constexpr auto kMetricNames =
    std::to_array<std::string_view>({"event_f1_macro", "error_rate_macro", "event_f1_micro", "error_rate_micro",
                                     "segment_f1_macro", "intersection_f1_macro", "psds", "psds1", "psds2", "psds_ct"});

Json serialize_metric_values(const MetricValues& values) {
  Json json = Json::object();
  for (const auto& [metric, value] : values) json[get_metric_name(metric)] = value;
  return json;
}

MetricValues parse_metric_values(const Json& json) {
  MetricValues values;
  for (const auto& [name, value] : json.items()) {
    if (const std::optional<Metric> metric = find_metric_by_name(name)) values[*metric] = value.get<double>();
  }
  return values;
}

Json serialize_class_metrics(const std::vector<ClassMetrics>& per_class) {
  Json::object_t table;  // appended to directly, because inserting a key takes linear time
  for (const ClassMetrics& metrics : per_class) {
    Json row = {{"events", metrics.event_count},
                {"event_f1", metrics.event_f1},
                {"error_rate", metrics.error_rate},
                {"segment_f1", metrics.segment_f1}};
    set_if_present(row, "intersection_f1", metrics.intersection_f1);
    table.emplace_back(metrics.name, std::move(row));
  }
  return table;
}

std::vector<ClassMetrics> parse_class_metrics(const Json& json) {
  std::vector<ClassMetrics> per_class;
  for (const auto& [name, row] : json.items()) {
    per_class.emplace_back(name, row.at("events").get<int64_t>(), row.at("event_f1").get<double>(),
                           row.at("error_rate").get<double>(), row.at("segment_f1").get<double>(),
                           get_optional<double>(row, "intersection_f1"));
  }
  return per_class;
}

}  // namespace

std::string get_metric_name(Metric metric) { return std::string(kMetricNames.at(std::to_underlying(metric))); }

std::optional<Metric> find_metric_by_name(std::string_view name) {
  const auto index = std::ranges::find(kMetricNames, name) - kMetricNames.begin();
  if (index == std::ssize(kMetricNames)) return std::nullopt;
  return static_cast<Metric>(index);
}

std::optional<double> find_metric_value(const MetricValues& values, Metric metric) {
  const auto entry = values.find(metric);
  if (entry == values.end()) return std::nullopt;
  return entry->second;
}

double Metrics::get_value(Metric metric) const {
  if (const std::optional<double> value = find_metric_value(values, metric)) return *value;
  throw Error(ExitStatus::kFailure, format_string("the metric {} is missing", get_metric_name(metric)));
}

void to_json(Json& json, const Metrics& metrics) {
  json = serialize_metric_values(metrics.values);
  if (metrics.values.contains(Metric::kPsds))
    json["psds_method"] = metrics.has_exact_psds() ? "exact" : "operating_points";
  if (metrics.has_exact_psds()) json["psds_at_50_thresholds"] = serialize_metric_values(metrics.psds_at_50_thresholds);
  json["clips"] = metrics.clip_count;
  if (metrics.per_class) json["per_class"] = serialize_class_metrics(*metrics.per_class);
  if (metrics.averaged_classes) {
    json["classes_in_mean"] = metrics.averaged_classes->included;
    json["classes_not_in_mean"] = metrics.averaged_classes->excluded;
  }
}

void from_json(const Json& json, Metrics& metrics) {
  metrics = {};
  metrics.values = parse_metric_values(json);
  if (json.contains("psds_at_50_thresholds"))
    metrics.psds_at_50_thresholds = parse_metric_values(json.at("psds_at_50_thresholds"));
  json.at("clips").get_to(metrics.clip_count);
  if (json.contains("per_class")) metrics.per_class = parse_class_metrics(json.at("per_class"));
  if (json.contains("classes_in_mean")) {  // absent before release 0.5.0
    AveragedClasses& classes = metrics.averaged_classes.emplace();
    json.at("classes_in_mean").get_to(classes.included);
    json.at("classes_not_in_mean").get_to(classes.excluded);
  }
}

}  // namespace sed
