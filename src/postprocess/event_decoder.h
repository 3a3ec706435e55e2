#pragma once

#include <span>

#include "annotations/events.h"
#include "annotations/frame_scores.h"
#include "config/settings.h"

namespace sed {

/// The scores and events that one call to `EventDecoder::push_frames` finalizes. Times are rounded to milliseconds, so
/// that written tables give identical metrics, and are clamped to the recording's duration.
struct DecodedChunk {
  FrameScores scores;  // after the bounding boxes and the median filter
  Events events;       // intervals where the filtered scores exceed the threshold, ordered by offset
};

/// Converts a stream of one recording's frame scores to events, in constant memory.
class EventDecoder {
 public:
  /// `rules` has one entry for each of `classes`.
  EventDecoder(FrameGrid grid, std::vector<std::string> classes, std::vector<EventRule> rules);

  /// Consumes the next `scores` [frames, classes]. `duration_seconds` is a lower bound on the recording's duration. If
  /// `is_last`, it is the exact duration and all remaining output is flushed. If any class uses bounding boxes,
  /// `scores` must contain whole clips.
  DecodedChunk push_frames(std::span<const float> scores, double duration_seconds, bool is_last);

 private:
  void apply_boxes(std::span<float> clip_scores, size_t class_index) const;
  [[nodiscard]] float compute_median(int64_t frame, size_t class_index);

  FrameGrid grid_;
  std::vector<std::string> classes_;
  std::vector<EventRule> rules_;
  std::vector<float> buffered_scores_;  // [frames, classes], starting at `first_buffered_frame_`
  int64_t first_buffered_frame_ = 0;
  int64_t received_frame_count_ = 0;
  int64_t decoded_frame_count_ = 0;
  std::vector<double> open_event_onsets_;  // in seconds, per class; negative if no event is open
  std::vector<float> median_window_;       // scratch buffer, sized for the longest median filter
};

}  // namespace sed
