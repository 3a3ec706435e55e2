#pragma once

#include <vector>

#include "metrics/counts.h"

// Intersection-based scoring of detections against reference events (Bilen et al., 2020).
namespace sed {

/// Minimum intersections, as fractions of a duration.
struct IntersectionCriteria {
  double detection_tolerance;        // DTC: fraction of a relevant detection that events of its class cover
  double ground_truth_intersection;  // GTC: fraction of a true positive event that relevant detections cover
  double cross_trigger_tolerance;    // CTTC: fraction of a false positive that another class covers; 0: disabled
};

/// A change in one counter of one class, in one clip, at one operating point.
struct CountDelta {
  static constexpr int kTruePositives = -1;
  static constexpr int kFalsePositives = -2;

  double operating_point;  // a threshold, or the negated index of an event table
  int clip_index;
  int class_index;
  int counter_id;  // kTruePositives, kFalsePositives, or the index of the cross-triggered class
  int amount;
};

/// Counts `detected_tracks` as psds_eval does. Appends the counts under `criteria[i]` to `deltas[i]`.
void append_detection_deltas(const GroundTruth& ground_truth, size_t clip_index,
                             const std::vector<ClassTrack>& detected_tracks,
                             std::span<const IntersectionCriteria> criteria, double operating_point,
                             std::span<std::vector<CountDelta>> deltas);

/// Lowers the threshold through all of one class's `scores`, as sed_scores_eval does. Appends the count changes under
/// `criteria[i]` to `deltas[i]`. `edges_seconds` holds each frame's onset, followed by the last frame's offset.
void sweep_thresholds(const GroundTruth& ground_truth, size_t clip_index, int class_index,
                      std::span<const double> edges_seconds, std::span<const double> scores,
                      std::span<const IntersectionCriteria> criteria, std::span<std::vector<CountDelta>> deltas);

/// Appends one clip's counts for intersection F1 (DTC = GTC = 0.5) to `clip_counts`.
void append_intersection_counts(const GroundTruth& ground_truth, size_t clip_index, const Events& predicted_events,
                                std::vector<ClipClassCounts>& clip_counts);

}  // namespace sed
