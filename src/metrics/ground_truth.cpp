#include "metrics/ground_truth.h"

#include <algorithm>
#include <set>
#include <tuple>

namespace sed {

int find_class_index(const std::string& label, const std::vector<std::string>& classes) {
  const auto iterator = std::ranges::lower_bound(classes, label);
  return static_cast<int>((iterator != classes.end() && *iterator == label ? iterator : classes.end()) -
                          classes.begin());
}

std::vector<ClassTrack> build_class_tracks(const Events& events, const std::vector<std::string>& classes) {
  std::vector<std::tuple<int, double, double>> sorted_events;
  sorted_events.reserve(events.size());
  for (const auto& [onset, offset, label] : events)
    sorted_events.emplace_back(find_class_index(label, classes), onset, offset);
  std::ranges::sort(sorted_events);
  std::vector<ClassTrack> tracks;
  for (const auto& [class_index, onset, offset] : sorted_events) {
    if (class_index == std::ssize(classes) || onset == offset) continue;
    if (tracks.empty() || tracks.back().class_index != class_index) {
      tracks.push_back({class_index, {{onset, offset}}, {0}});
    } else if (Interval& last_interval = tracks.back().intervals.back(); onset < last_interval.offset) {
      last_interval.offset = std::max(last_interval.offset, offset);
    } else {
      tracks.back().preceding_seconds.push_back(tracks.back().preceding_seconds.back() + last_interval.length());
      tracks.back().intervals.push_back({onset, offset});
    }
  }
  return tracks;
}

const ClassTrack* find_track(const std::vector<ClassTrack>& tracks, int class_index) {
  const auto iterator = std::ranges::lower_bound(tracks, class_index, {}, &ClassTrack::class_index);
  return iterator != tracks.end() && iterator->class_index == class_index ? &*iterator : nullptr;
}

int64_t count_overlaps(const Events& events) {
  int64_t count =
      std::ranges::count_if(events, [](const Event& event) { return event.onset_seconds < event.offset_seconds; });
  const GroundTruth ground_truth({{.events = events}});
  for (const ClassTrack& track : ground_truth.clips.front().tracks) count -= std::ssize(track.intervals);
  return count;
}

GroundTruth::GroundTruth(std::vector<Clip> input_clips) : clips(std::move(input_clips)) {
  std::set<std::string> labels;
  for (const Clip& clip : clips) {
    for (const Event& event : clip.events) labels.insert(event.label);
  }
  classes.assign_range(labels);
  for (Clip& clip : clips) clip.tracks = build_class_tracks(clip.events, classes);
}

}  // namespace sed
