#pragma once

#include <functional>
#include <optional>

#include "annotations/frame_scores.h"
#include "metrics/metrics.h"
#include "metrics/psds.h"

namespace sed {

struct ConfidenceInterval {
  double lower = 0;
  double upper = 0;

  bool operator==(const ConfidenceInterval&) const = default;
};

using ConfidenceIntervals = std::map<Metric, ConfidenceInterval>;

/// Computes the metrics for training, results.json and `sed_dist score`. Reports each metric whose input has been
/// added.
class Scorer {
 public:
  Scorer(GroundTruth ground_truth, int thread_count);

  /// Adds each clip's predicted events, for the F1 scores and error rates. Intersection F1 requires clip durations.
  void add_events(const std::vector<Events>& predicted_events);

  /// Adds `table_count` event tables, one per operating point, for PSDS. Calls `get_event_table` from several threads.
  void add_operating_points(size_t table_count,
                            const std::function<std::vector<Events>(size_t index)>& get_event_table);

  /// Adds frame scores, for the exact PSDS over all thresholds. Calls `get_frame_scores` from several threads.
  /// A clip without frames has no detections.
  void add_frame_scores(const std::function<FrameScores(size_t clip)>& get_frame_scores);

  [[nodiscard]] Metrics compute_metrics() const;

  /// Returns the PSD-ROC curve of each PSDS variant, by metric name.
  [[nodiscard]] std::map<std::string, PsdRoc> compute_roc_curves() const;

  /// Returns each clip's event counts, summed over all classes.
  [[nodiscard]] std::vector<DetectionCounts> compute_event_counts_by_clip() const;

  /// Returns the 95% percentile bootstrap interval of each metric, resampling the clips with replacement.
  /// The ground truth must contain at least one event.
  [[nodiscard]] ConfidenceIntervals compute_confidence_intervals(int resample_count, uint64_t seed) const;

 private:
  [[nodiscard]] MetricValues compute_metric_values(ClipWeights weights) const;
  [[nodiscard]] std::optional<std::vector<ClassMetrics>> compute_class_metrics(ClipWeights weights) const;

  GroundTruth ground_truth_;
  int thread_count_;
  std::optional<std::vector<ClipClassCounts>> event_counts_, segment_counts_, intersection_counts_;
  std::optional<OperatingPoints> operating_points_;
};

}  // namespace sed
