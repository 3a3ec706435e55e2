#pragma once

#include <cstdint>
#include <vector>

#include "metrics/ground_truth.h"

namespace sed {

/// Confusion counts of events or segments.
struct DetectionCounts {
  int64_t true_positives = 0;
  int64_t false_negatives = 0;
  int64_t false_positives = 0;
  int64_t substitutions = 0;  // false negatives that coincide with a prediction of another class

  [[nodiscard]] int64_t get_reference_count() const { return true_positives + false_negatives; }
  [[nodiscard]] double compute_f1() const;

  /// Returns the error rate of one class: (false negatives + false positives) / reference count.
  [[nodiscard]] double compute_error_rate() const;

  /// Returns the error rate of counts summed over all classes, where a substitution is one error instead of two.
  [[nodiscard]] double compute_micro_error_rate() const;
};

/// The counts of one class in one clip. Stored sparsely: only (clip, class) pairs that occur have an entry.
struct ClipClassCounts {
  size_t clip_index;
  int class_index;  // equals the class count for any class that is not in the ground truth
  DetectionCounts counts;
};

/// Weighted sums of ClipClassCounts over clips.
struct AggregateCounts {
  AggregateCounts(const std::vector<ClipClassCounts>& clip_counts, ClipWeights weights, size_t class_count);

  /// Returns the mean of `metric` over the classes with reference events, including classes that are never predicted.
  [[nodiscard]] double compute_macro_average(double (DetectionCounts::*metric)() const) const;

  std::vector<DetectionCounts> per_class;
  DetectionCounts micro;
};

}  // namespace sed
