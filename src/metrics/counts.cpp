#include "metrics/counts.h"

#include <algorithm>

namespace sed {
namespace {

double divide_counts(int64_t count, int64_t total) {
  return static_cast<double>(count) / static_cast<double>(std::max<int64_t>(total, 1));
}

void add_weighted_counts(DetectionCounts& sum, const DetectionCounts& counts, int weight) {
  sum.true_positives += weight * counts.true_positives;
  sum.false_negatives += weight * counts.false_negatives;
  sum.false_positives += weight * counts.false_positives;
  sum.substitutions += weight * counts.substitutions;
}

}  // namespace

double DetectionCounts::compute_f1() const {
  return divide_counts(2 * true_positives, 2 * true_positives + false_negatives + false_positives);
}

double DetectionCounts::compute_error_rate() const {
  return divide_counts(false_negatives + false_positives, get_reference_count());
}

double DetectionCounts::compute_micro_error_rate() const {
  return divide_counts(false_negatives + false_positives - substitutions, get_reference_count());
}

AggregateCounts::AggregateCounts(const std::vector<ClipClassCounts>& clip_counts, ClipWeights weights,
                                 size_t class_count)
    : per_class(class_count + 1) {
  for (const auto& [clip_index, class_index, counts] : clip_counts) {
    add_weighted_counts(per_class[class_index], counts, weights[clip_index]);
    add_weighted_counts(micro, counts, weights[clip_index]);
  }
}

double AggregateCounts::compute_macro_average(double (DetectionCounts::*metric)() const) const {
  double sum = 0;
  int class_count = 0;
  for (const DetectionCounts& counts : per_class) {
    if (counts.get_reference_count() == 0) continue;
    sum += (counts.*metric)();
    ++class_count;
  }
  return sum / std::max(class_count, 1);
}

}  // namespace sed
