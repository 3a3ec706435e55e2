#include "metrics/intersection_metrics.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace sed {
namespace {

/// Boundary cases in which the official tools differ. Event tables follow psds_eval, and frame scores follow
/// sed_scores_eval.
struct BoundaryRules {
  double tolerance_seconds;  // sed_scores_eval rounds to microseconds; psds_eval has no tolerance
  double max_onset_seconds;  // psds_eval ignores false positives that start after the clip's end
};

double compute_intersection_seconds(Interval a, Interval b) {
  return std::min(a.offset, b.offset) - std::max(a.onset, b.onset);
}

/// The inclusive index range of a track's intervals that overlap a detection, and the fraction of the detection that
/// they cover. Takes logarithmic time, because only the first and last intervals can overlap it partially.
struct TrackOverlap {
  int64_t first_index = 0;
  int64_t last_index = -1;
  double fraction = 0;

  TrackOverlap(const ClassTrack* track, Interval detection) {
    if (track == nullptr) return;
    const std::vector<Interval>& intervals = track->intervals;
    first_index = std::ranges::upper_bound(intervals, detection.onset, {}, &Interval::offset) - intervals.begin();
    if (first_index == std::ssize(intervals) || intervals[first_index].onset >= detection.offset) return;
    last_index = std::ranges::lower_bound(intervals, detection.offset, {}, &Interval::onset) - intervals.begin() - 1;
    fraction = compute_intersection_seconds(intervals[first_index], detection) / detection.length();
    if (last_index == first_index) return;
    fraction += (track->preceding_seconds[last_index] - track->preceding_seconds[first_index + 1]) / detection.length();
    fraction += compute_intersection_seconds(intervals[last_index], detection) / detection.length();
  }
};

/// Maintains the counts of one class in one clip, under several criteria, as detections are added and removed.
class IntersectionCounter {
 public:
  IntersectionCounter(const GroundTruth& ground_truth, size_t clip_index, int class_index,
                      std::span<const IntersectionCriteria> criteria, BoundaryRules boundary_rules)
      : tracks_(ground_truth.clips[clip_index].tracks),
        class_track_(find_track(tracks_, class_index)),
        clip_index_(static_cast<int>(clip_index)),
        class_index_(class_index),
        boundary_rules_(boundary_rules) {
    for (const IntersectionCriteria& criteria_entry : criteria) {
      states_.push_back({criteria_entry,
                         std::vector<double>(class_track_ != nullptr ? class_track_->intervals.size() : 0),
                         std::vector<int>(kFirstCrossTriggerSlot + tracks_.size())});
    }
  }

  /// Adds `detection` if `sign` is 1, and removes it if `sign` is -1. The current detections must not overlap.
  void count_detection(Interval detection, int sign) {
    const TrackOverlap overlap(class_track_, detection);
    bool may_cross_trigger = false;
    for (CriteriaState& state : states_) {
      const bool is_relevant = meets_criterion(overlap.fraction, state.criteria.detection_tolerance, detection);
      if (is_relevant) update_coverage(state, overlap, detection, sign);
      if (!is_relevant && detection.onset < boundary_rules_.max_onset_seconds)
        state.pending_deltas[kFalsePositiveSlot] += sign;
      state.may_cross_trigger = !is_relevant && state.criteria.cross_trigger_tolerance > 0;
      may_cross_trigger = may_cross_trigger || state.may_cross_trigger;
    }
    for (size_t track_index = 0; may_cross_trigger && track_index < tracks_.size(); ++track_index) {
      const double fraction =
          &tracks_[track_index] == class_track_ ? 0 : TrackOverlap(&tracks_[track_index], detection).fraction;
      for (CriteriaState& state : states_) {
        if (state.may_cross_trigger && meets_criterion(fraction, state.criteria.cross_trigger_tolerance, detection))
          state.pending_deltas[kFirstCrossTriggerSlot + track_index] += sign;
      }
    }
  }

  /// Appends the count changes since the previous call to `deltas`, which has one list for each set of criteria.
  void flush_deltas(double operating_point, std::span<std::vector<CountDelta>> deltas) {
    for (size_t index = 0; index < states_.size(); ++index) {
      std::vector<int>& pending_deltas = states_[index].pending_deltas;
      for (size_t slot = 0; slot < pending_deltas.size(); ++slot) {
        if (pending_deltas[slot] != 0)
          deltas[index].push_back({operating_point, clip_index_, class_index_, get_counter_id(slot),
                                   std::exchange(pending_deltas[slot], 0)});
      }
    }
  }

 private:
  // Indices into `pending_deltas`: true positives, false positives, then the cross-triggers of each track.
  static constexpr size_t kTruePositiveSlot = 0;
  static constexpr size_t kFalsePositiveSlot = 1;
  static constexpr size_t kFirstCrossTriggerSlot = 2;

  struct CriteriaState {
    IntersectionCriteria criteria;
    std::vector<double> covered_fractions;  // per reference event; not updated for events interior to a TrackOverlap
    std::vector<int> pending_deltas;
    bool may_cross_trigger = false;
  };

  [[nodiscard]] int get_counter_id(size_t slot) const {
    if (slot == kTruePositiveSlot) return CountDelta::kTruePositives;
    return slot == kFalsePositiveSlot ? CountDelta::kFalsePositives
                                      : tracks_[slot - kFirstCrossTriggerSlot].class_index;
  }

  [[nodiscard]] bool meets_criterion(double fraction, double min_fraction, Interval interval) const {
    return fraction > 0 && (min_fraction - fraction) * interval.length() <= boundary_rules_.tolerance_seconds;
  }

  void update_coverage(CriteriaState& state, const TrackOverlap& overlap, Interval detection, int sign) const {
    state.pending_deltas[kTruePositiveSlot] +=
        sign * static_cast<int>(std::max<int64_t>(overlap.last_index - overlap.first_index - 1, 0));
    for (int64_t index = overlap.first_index; index <= overlap.last_index;
         index = std::max(index + 1, overlap.last_index)) {
      const Interval event = class_track_->intervals[index];
      state.pending_deltas[kTruePositiveSlot] -=
          meets_criterion(state.covered_fractions[index], state.criteria.ground_truth_intersection, event) ? 1 : 0;
      state.covered_fractions[index] += sign * compute_intersection_seconds(event, detection) / event.length();
      state.pending_deltas[kTruePositiveSlot] +=
          meets_criterion(state.covered_fractions[index], state.criteria.ground_truth_intersection, event) ? 1 : 0;
    }
  }

  const std::vector<ClassTrack>& tracks_;
  const ClassTrack* class_track_;
  int clip_index_;
  int class_index_;
  BoundaryRules boundary_rules_;
  std::vector<CriteriaState> states_;
};

}  // namespace

void append_detection_deltas(const GroundTruth& ground_truth, size_t clip_index,
                             const std::vector<ClassTrack>& detected_tracks,
                             std::span<const IntersectionCriteria> criteria, double operating_point,
                             std::span<std::vector<CountDelta>> deltas) {
  for (const ClassTrack& track : detected_tracks) {
    IntersectionCounter counter(
        ground_truth, clip_index, track.class_index, criteria,
        {.tolerance_seconds = 0, .max_onset_seconds = ground_truth.clips[clip_index].duration_seconds});
    for (const Interval detection : track.intervals) counter.count_detection(detection, 1);
    counter.flush_deltas(operating_point, deltas);
  }
}

// Frames become active in order of decreasing score. Each run of frames merges with the adjacent detections.
void sweep_thresholds(const GroundTruth& ground_truth, size_t clip_index, int class_index,
                      std::span<const double> edges_seconds, std::span<const double> scores,
                      std::span<const IntersectionCriteria> criteria, std::span<std::vector<CountDelta>> deltas) {
  struct ConstantRun {
    double score;
    int begin_edge, end_edge;
  };
  std::vector<ConstantRun> runs;  // runs of equal scores, which a median filter makes common
  for (int frame = 0; frame < std::ssize(scores); ++frame) {
    if (frame == 0 || scores[frame] != scores[frame - 1]) runs.push_back({scores[frame], frame, frame});
    ++runs.back().end_edge;
  }
  std::ranges::sort(runs, std::greater(), &ConstantRun::score);

  constexpr int kNoEdge = -1;
  std::vector<int> opposite_edge(edges_seconds.size(), kNoEdge);  // maps each edge of a detection to its other edge
  IntersectionCounter counter(ground_truth, clip_index, class_index, criteria,
                              {.tolerance_seconds = 5e-7, .max_onset_seconds = INFINITY});
  const auto remove_adjacent_detection = [&](int edge) {
    if (opposite_edge[edge] == kNoEdge) return edge;
    counter.count_detection(
        {edges_seconds[std::min(edge, opposite_edge[edge])], edges_seconds[std::max(edge, opposite_edge[edge])]}, -1);
    return opposite_edge[edge];
  };
  for (size_t i = 0; i < runs.size(); ++i) {
    const int begin_edge = remove_adjacent_detection(runs[i].begin_edge);
    const int end_edge = remove_adjacent_detection(runs[i].end_edge);
    opposite_edge[begin_edge] = end_edge;
    opposite_edge[end_edge] = begin_edge;
    counter.count_detection({edges_seconds[begin_edge], edges_seconds[end_edge]}, 1);
    if (i + 1 == runs.size() || runs[i + 1].score != runs[i].score) counter.flush_deltas(runs[i].score, deltas);
  }
}

void append_intersection_counts(const GroundTruth& ground_truth, size_t clip_index, const Events& predicted_events,
                                std::vector<ClipClassCounts>& clip_counts) {
  constexpr IntersectionCriteria kCriteria{0.5, 0.5, 0};
  std::vector<CountDelta> deltas;
  append_detection_deltas(ground_truth, clip_index, build_class_tracks(predicted_events, ground_truth.classes),
                          {&kCriteria, 1}, 0, {&deltas, 1});
  for (const ClassTrack& track : ground_truth.clips[clip_index].tracks)
    clip_counts.push_back({clip_index, track.class_index, {.false_negatives = std::ssize(track.intervals)}});
  for (const CountDelta& delta : deltas) {
    const bool is_true_positive = delta.counter_id == CountDelta::kTruePositives;
    clip_counts.push_back({clip_index, delta.class_index,
                           is_true_positive
                               ? DetectionCounts{.true_positives = delta.amount, .false_negatives = -delta.amount}
                               : DetectionCounts{.false_positives = delta.amount}});
  }
}

}  // namespace sed
