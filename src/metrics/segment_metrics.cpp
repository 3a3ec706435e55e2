#include "metrics/segment_metrics.h"

#include <cmath>
#include <map>

namespace sed {
namespace {

/// Returns, by class index, the number of one-second segments that overlap an event of that class.
std::map<int, int64_t> count_active_segments(Events events, const std::vector<std::string>& classes) {
  for (Event& event : events) {
    event.onset_seconds = std::floor(event.onset_seconds);
    event.offset_seconds = std::ceil(event.offset_seconds);
  }
  std::map<int, int64_t> segment_counts;
  for (const ClassTrack& track : build_class_tracks(events, classes)) {
    segment_counts[track.class_index] = std::llround(track.get_total_seconds());
  }
  return segment_counts;
}

}  // namespace

void append_segment_counts(const GroundTruth& ground_truth, size_t clip_index, const Events& predicted_events,
                           std::vector<ClipClassCounts>& clip_counts) {
  Events all_events = ground_truth.clips[clip_index].events;
  auto reference_counts = count_active_segments(all_events, ground_truth.classes);
  auto predicted_counts = count_active_segments(predicted_events, ground_truth.classes);
  all_events.append_range(predicted_events);
  for (const auto& [class_index, union_count] : count_active_segments(all_events, ground_truth.classes)) {
    clip_counts.push_back(
        {clip_index,
         class_index,
         {.true_positives = reference_counts[class_index] + predicted_counts[class_index] - union_count,
          .false_negatives = union_count - predicted_counts[class_index],
          .false_positives = union_count - reference_counts[class_index]}});
  }
}

}  // namespace sed
