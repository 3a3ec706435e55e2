#include "metrics/threshold_search.h"

#include <algorithm>

#include "base/parallel.h"
#include "metrics/event_metrics.h"
#include "postprocess/event_decoder.h"

namespace sed {
namespace {

constexpr int kThresholdCount = 19;  // 0.05 to 0.95

/// The weight of the macro F1 prior, in events: a class with this many events weights its own F1 and the macro F1
/// equally.
constexpr double kPriorEventCount = 100;

double get_threshold(int index) { return (index + 1.0) / (kThresholdCount + 1); }

/// Returns the median filter and bounding box settings to search. Their thresholds are searched separately.
std::vector<EventRule> make_candidate_filters() {
  std::vector<EventRule> filters;
  for (const int64_t frame_count : {1, 3, 5, 7, 11, 15, 21, 31}) filters.push_back({.median_frames = frame_count});
  for (const int64_t frame_count : {2, 3, 4, 6}) {
    for (const double merge_ratio : {1.5, 2.0, 3.0, 5.0})
      filters.push_back({.median_frames = 1, .box_frames = frame_count, .merge_ratio = merge_ratio});
  }
  return filters;
}

/// Returns the event counts of `filter` at each threshold.
std::vector<AggregateCounts> evaluate_filter(const GroundTruth& ground_truth,
                                             const std::vector<std::span<const float>>& scores, const FrameGrid& grid,
                                             const std::vector<std::string>& classes, const EventRule& filter) {
  std::vector<std::vector<ClipClassCounts>> counts_by_threshold(kThresholdCount);
  for (size_t clip_index = 0; clip_index < scores.size(); ++clip_index) {
    const auto decode = [&](std::span<const float> values, const EventRule& rule) {
      return EventDecoder(grid, classes, std::vector(classes.size(), rule))
          .push_frames(values, ground_truth.clips[clip_index].duration_seconds, true);
    };
    const std::vector<double> filtered_double = decode(scores[clip_index], filter).scores.values;
    const std::vector<float> filtered_scores(filtered_double.begin(), filtered_double.end());
    for (int threshold_index = 0; threshold_index < kThresholdCount; ++threshold_index)
      append_event_counts(
          ground_truth, clip_index,
          decode(filtered_scores, {.threshold = get_threshold(threshold_index), .median_frames = 1}).events,
          counts_by_threshold[threshold_index]);
  }
  const std::vector<int> unit_weights(scores.size(), 1);
  std::vector<AggregateCounts> totals;
  totals.reserve(kThresholdCount);
  for (const std::vector<ClipClassCounts>& clip_counts : counts_by_threshold)
    totals.emplace_back(clip_counts, unit_weights, ground_truth.classes.size());
  return totals;
}

/// Returns the class's F1, regularised towards the macro F1 and smoothed over adjacent thresholds with weights 1, 2, 1.
/// A narrow peak is more likely to be noise than a broad one.
double compute_smoothed_objective(const std::vector<AggregateCounts>& totals, int threshold_index, size_t class_index) {
  double sum = 0;
  for (const int neighbour_index : {threshold_index - 1, threshold_index, threshold_index + 1}) {
    const AggregateCounts& neighbour_totals = totals[std::clamp(neighbour_index, 0, kThresholdCount - 1)];
    const DetectionCounts& class_counts = neighbour_totals.per_class[class_index];
    sum += (neighbour_index == threshold_index ? 2 : 1) *
           (static_cast<double>(class_counts.get_reference_count()) * class_counts.compute_f1() +
            kPriorEventCount * neighbour_totals.compute_macro_average(&DetectionCounts::compute_f1));
  }
  return sum;
}

}  // namespace

std::vector<EventRule> tune_event_rules(const GroundTruth& ground_truth,
                                        const std::vector<std::span<const float>>& scores, const FrameGrid& grid,
                                        const std::vector<std::string>& classes, const EventRule& fallback_rule,
                                        int thread_count) {
  const std::vector<EventRule> filters = make_candidate_filters();
  std::vector<std::vector<AggregateCounts>> totals(filters.size());
  parallel_for_each_index(filters.size(), thread_count, [&](size_t filter_index) {
    totals[filter_index] = evaluate_filter(ground_truth, scores, grid, classes, filters[filter_index]);
  });

  std::vector<EventRule> rules;
  for (const std::string& class_name : classes) {
    EventRule& best_rule = rules.emplace_back(fallback_rule);
    double best_objective = 0;
    for (size_t filter_index = 0; filter_index < filters.size(); ++filter_index) {
      for (int threshold_index = 0; threshold_index < kThresholdCount; ++threshold_index) {
        const double objective = compute_smoothed_objective(totals[filter_index], threshold_index,
                                                            find_class_index(class_name, ground_truth.classes));
        if (objective <= best_objective) continue;
        best_objective = objective;
        best_rule = filters[filter_index];
        best_rule.threshold = get_threshold(threshold_index);
      }
    }
  }
  return rules;
}

}  // namespace sed
