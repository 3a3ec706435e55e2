#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "metrics/intersection_metrics.h"

// The polyphonic sound detection score: the area under the PSD-ROC curve, up to 100 false positives per hour.
namespace sed {

/// The distinct criteria that `psds`, `psds_ct`, `psds1` and `psds2` use.
inline constexpr std::array<IntersectionCriteria, 3> kPsdsCriteria = {
    {{0.5, 0.5, 0.3}, {0.7, 0.7, 0}, {0.1, 0.1, 0.3}}};

/// One list of count deltas for each entry of kPsdsCriteria.
using PsdsDeltas = std::array<std::vector<CountDelta>, kPsdsCriteria.size()>;

inline constexpr double kMaxFalsePositivesPerHour = 100;

/// The effective true positive ratio as a step function of the effective false positive rate. It is 0 before the first
/// step.
struct PsdRoc {
  struct Step {
    double false_positives_per_hour;
    double true_positive_ratio;
  };
  std::vector<Step> steps;

  [[nodiscard]] double get_true_positive_ratio(double false_positives_per_hour) const;
  [[nodiscard]] double compute_psds() const;
};

/// The counts of every class at every operating point.
class OperatingPoints {
 public:
  enum class Source : uint8_t {
    kEventTables,  // each operating point's deltas are absolute counts
    kFrameScores,  // operating points are thresholds; deltas accumulate as the threshold decreases
  };

  OperatingPoints(Source source, std::vector<PsdsDeltas> partial_deltas, size_t class_count, int thread_count);

  [[nodiscard]] Source source() const { return source_; }

  /// Returns the curves of `psds`, `psds_ct`, `psds1` and `psds2`. If `thresholds` (in descending order) is not empty,
  /// uses only the operating points at those thresholds.
  [[nodiscard]] std::map<std::string, PsdRoc> compute_roc_curves(const GroundTruth& ground_truth, ClipWeights weights,
                                                                 std::span<const double> thresholds = {}) const;

 private:
  Source source_;
  std::vector<PsdsDeltas> deltas_by_class_;  // sorted by descending operating point
};

}  // namespace sed
