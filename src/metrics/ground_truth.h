#pragma once

#include <span>
#include <string>
#include <vector>

#include "annotations/events.h"
#include "annotations/interval.h"

namespace sed {

/// The intervals in which one class is active in one clip. Overlapping events are merged, and empty events are dropped.
struct ClassTrack {
  int class_index;                        // index into GroundTruth::classes
  std::vector<Interval> intervals;        // sorted and disjoint
  std::vector<double> preceding_seconds;  // for each interval, the total duration of earlier intervals

  [[nodiscard]] double get_total_seconds() const { return preceding_seconds.back() + intervals.back().length(); }
};

/// Returns the index of `label` in the sorted `classes`, or `classes.size()` if it is absent.
int find_class_index(const std::string& label, const std::vector<std::string>& classes);

/// Returns one track for each of `classes` that occurs in `events`, sorted by class index.
std::vector<ClassTrack> build_class_tracks(const Events& events, const std::vector<std::string>& classes);

/// Returns the track of `class_index`, or nullptr if the class does not occur.
const ClassTrack* find_track(const std::vector<ClassTrack>& tracks, int class_index);

/// Returns the number of events that merging overlapping events of the same class removes.
int64_t count_overlaps(const Events& events);

/// The reference annotations of the clips to score.
struct GroundTruth {
  struct Clip {
    Events events;
    double duration_seconds = 0;  // 0 if unknown; only the intersection metrics need it

    /// False if the clip appears only in the durations table. As in the official tools, such a clip counts as a clip
    /// without events in the intersection metrics, and is excluded from the other metrics.
    bool is_listed = true;

    std::vector<ClassTrack> tracks;
  };

  /// Derives `classes` and each clip's `tracks` from the events.
  explicit GroundTruth(std::vector<Clip> input_clips);

  std::vector<Clip> clips;
  std::vector<std::string> classes;  // sorted
};

/// The weight of each clip: 1, or its multiplicity in a bootstrap resample.
using ClipWeights = std::span<const int>;

}  // namespace sed
