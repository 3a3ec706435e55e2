#include "metrics/psds.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/parallel.h"

namespace sed {
namespace {

struct PsdsScenario {
  const char* name;
  size_t criteria_index;  // index into kPsdsCriteria
  double alpha_ct;        // the cost of cross-triggers
  double alpha_st;        // the cost of instability across classes
};

constexpr std::array<PsdsScenario, 4> kScenarios = {
    {{"psds", 0, 0, 0}, {"psds_ct", 0, 1, 0}, {"psds1", 1, 0, 1}, {"psds2", 2, 0.5, 1}}};

/// Weighted ground-truth totals, which are the denominators of the rates.
struct DatasetTotals {
  double audio_hours = 0;
  std::vector<double> event_counts;  // per class
  std::vector<double> event_hours;   // per class
  int active_class_count = 0;        // classes with at least one event

  DatasetTotals(const GroundTruth& ground_truth, ClipWeights weights)
      : event_counts(ground_truth.classes.size()), event_hours(ground_truth.classes.size()) {
    for (size_t clip_index = 0; clip_index < weights.size(); ++clip_index) {
      audio_hours += weights[clip_index] * ground_truth.clips[clip_index].duration_seconds / 3600;
      for (const ClassTrack& track : ground_truth.clips[clip_index].tracks) {
        event_counts[track.class_index] += weights[clip_index] * static_cast<double>(track.intervals.size());
        event_hours[track.class_index] += weights[clip_index] * track.get_total_seconds() / 3600;
      }
    }
    active_class_count = static_cast<int>(std::ranges::count_if(event_counts, [](double count) { return count > 0; }));
  }
};

/// A step at which one class's true positive ratio increases.
struct ClassRocStep {
  double false_positives_per_hour;
  double previous_ratio, new_ratio;
};

/// Returns one class's effective false positive rate and true positive count at each operating point whose rate is
/// below kMaxFalsePositivesPerHour.
std::vector<std::pair<double, int64_t>> compute_roc_points(const std::vector<CountDelta>& deltas, bool is_cumulative,
                                                           std::span<const double> thresholds, ClipWeights weights,
                                                           const DatasetTotals& totals, double alpha_ct) {
  const auto is_selected = [&](double operating_point, double next_operating_point) {
    const auto lower_threshold = std::ranges::upper_bound(thresholds, operating_point, std::greater());
    return thresholds.empty() || (lower_threshold != thresholds.end() && *lower_threshold >= next_operating_point);
  };
  const double cross_trigger_weight = alpha_ct / std::max(totals.active_class_count - 1, 1);
  std::vector<std::pair<double, int64_t>> points;
  int64_t true_positives = 0;
  int64_t false_positives = 0;
  double cross_trigger_rate = 0;
  for (size_t i = 0; i < deltas.size(); ++i) {
    const CountDelta& delta = deltas[i];
    const int weighted_amount = delta.amount * weights[delta.clip_index];
    if (delta.counter_id == CountDelta::kTruePositives) true_positives += weighted_amount;
    if (delta.counter_id == CountDelta::kFalsePositives) false_positives += weighted_amount;
    if (delta.counter_id >= 0 && weighted_amount != 0)
      cross_trigger_rate += weighted_amount / totals.event_hours[delta.counter_id];
    const double next_operating_point = i + 1 < deltas.size() ? deltas[i + 1].operating_point : -HUGE_VAL;
    if (next_operating_point == delta.operating_point) continue;
    const double false_positive_rate = std::max(
        static_cast<double>(false_positives) / totals.audio_hours + cross_trigger_weight * cross_trigger_rate, 0.0);
    if (false_positive_rate < kMaxFalsePositivesPerHour && is_selected(delta.operating_point, next_operating_point))
      points.emplace_back(false_positive_rate, true_positives);
    if (is_cumulative) continue;
    true_positives = false_positives = 0;
    cross_trigger_rate = 0;
  }
  return points;
}

/// Returns the PSD-ROC: the mean of the per-class step functions minus `alpha_st` times their standard deviation.
PsdRoc combine_class_curves(std::vector<ClassRocStep> class_steps, int class_count, double alpha_st) {
  std::ranges::stable_sort(class_steps, {}, &ClassRocStep::false_positives_per_hour);
  long double sum = 0;
  long double square_sum = 0;
  PsdRoc curve;
  for (const auto [false_positive_rate, previous_ratio, new_ratio] : class_steps) {
    sum += static_cast<long double>(new_ratio) - previous_ratio;
    square_sum +=
        (static_cast<long double>(new_ratio) - previous_ratio) * (static_cast<long double>(new_ratio) + previous_ratio);
    const long double mean = sum / class_count;
    const long double deviation = std::sqrt(std::max(square_sum / class_count - mean * mean, 0.0L));
    curve.steps.push_back({false_positive_rate, static_cast<double>(std::max(mean - alpha_st * deviation, 0.0L))});
  }
  return curve;
}

}  // namespace

double PsdRoc::get_true_positive_ratio(double false_positives_per_hour) const {
  const auto next_step = std::ranges::upper_bound(steps, false_positives_per_hour, {}, &Step::false_positives_per_hour);
  return next_step == steps.begin() ? 0 : std::prev(next_step)->true_positive_ratio;
}

double PsdRoc::compute_psds() const {
  long double area = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    const double step_end = i + 1 < steps.size() ? steps[i + 1].false_positives_per_hour : kMaxFalsePositivesPerHour;
    area += steps[i].true_positive_ratio * (step_end - steps[i].false_positives_per_hour);
  }
  return static_cast<double>(area / kMaxFalsePositivesPerHour);
}

OperatingPoints::OperatingPoints(Source source, std::vector<PsdsDeltas> partial_deltas, size_t class_count,
                                 int thread_count)
    : source_(source), deltas_by_class_(class_count) {
  parallel_for_each_index(kPsdsCriteria.size(), thread_count, [&](size_t criteria_index) {
    for (PsdsDeltas& partial : partial_deltas) {
      for (const CountDelta& delta : std::exchange(partial[criteria_index], {}))
        deltas_by_class_[delta.class_index][criteria_index].push_back(delta);
    }
  });
  parallel_for_each_index(class_count, thread_count, [&](size_t class_index) {
    for (std::vector<CountDelta>& deltas : deltas_by_class_[class_index])
      std::ranges::sort(deltas, std::greater(), &CountDelta::operating_point);
  });
}

std::map<std::string, PsdRoc> OperatingPoints::compute_roc_curves(const GroundTruth& ground_truth, ClipWeights weights,
                                                                  std::span<const double> thresholds) const {
  const DatasetTotals totals(ground_truth, weights);
  std::map<std::string, PsdRoc> curves;
  for (const auto& [name, criteria_index, alpha_ct, alpha_st] : kScenarios) {
    std::vector<ClassRocStep> class_steps;
    for (size_t class_index = 0; class_index < deltas_by_class_.size(); ++class_index) {
      auto points = compute_roc_points(deltas_by_class_[class_index][criteria_index], source_ == Source::kFrameScores,
                                       thresholds, weights, totals, alpha_ct);
      std::ranges::sort(points);
      double max_ratio = 0;
      for (const auto& [false_positive_rate, true_positives] : points) {
        const double ratio = static_cast<double>(true_positives) / std::max(totals.event_counts[class_index], 1.0);
        if (ratio > max_ratio) class_steps.push_back({false_positive_rate, std::exchange(max_ratio, ratio), ratio});
      }
    }
    curves[name] = combine_class_curves(class_steps, totals.active_class_count, alpha_st);
  }
  return curves;
}

}  // namespace sed
