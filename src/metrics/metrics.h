#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace sed {

/// The metrics of a whole dataset, in the order of their JSON keys.
enum class Metric : uint8_t {
  kEventF1Macro,
  kErrorRateMacro,
  kEventF1Micro,
  kErrorRateMicro,
  kSegmentF1Macro,
  kIntersectionF1Macro,
  kPsds,
  kPsds1,
  kPsds2,
  kPsdsCt,
};

/// Returns the metric's JSON key, such as "event_f1_macro".
std::string get_metric_name(Metric metric);

/// Returns the metric whose JSON key is `name`, or nullopt if there is none.
std::optional<Metric> find_metric_by_name(std::string_view name);

using MetricValues = std::map<Metric, double>;

/// Returns nullopt if `values` has no value for `metric`.
std::optional<double> find_metric_value(const MetricValues& values, Metric metric);

struct ClassMetrics {
  std::string name;
  int64_t event_count = 0;  // in the reference
  double event_f1 = 0;
  double error_rate = 0;
  double segment_f1 = 0;
  std::optional<double> intersection_f1;  // requires clip durations
};

/// The classes that the macro averages include, and those that they exclude because the reference has no such events.
struct AveragedClasses {
  std::vector<std::string> included;
  std::vector<std::string> excluded;
};

/// The metrics of one system on one dataset.
struct Metrics {
  MetricValues values;                 // only the metrics whose inputs were available
  MetricValues psds_at_50_thresholds;  // empty unless PSDS is exact
  int64_t clip_count = 0;
  std::optional<std::vector<ClassMetrics>> per_class;
  std::optional<AveragedClasses> averaged_classes;

  /// Throws if `metric` was not computed.
  [[nodiscard]] double get_value(Metric metric) const;

  /// Whether PSDS was computed from frame scores over all thresholds, and not from a list of operating points.
  [[nodiscard]] bool has_exact_psds() const { return !psds_at_50_thresholds.empty(); }
};

void to_json(Json& json, const Metrics& metrics);
void from_json(const Json& json, Metrics& metrics);

}  // namespace sed
