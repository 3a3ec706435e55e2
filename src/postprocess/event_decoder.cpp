#include "postprocess/event_decoder.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "postprocess/event_boxes.h"

namespace sed {
namespace {

constexpr double kNoOpenEvent = -1;

/// Reflects an index at both ends of [0, size), repeating the edge, as scipy.ndimage does.
int64_t reflect_index(int64_t index, int64_t size) {
  while (index < 0 || index >= size) index = index < 0 ? -1 - index : 2 * size - 1 - index;
  return index;
}

}  // namespace

EventDecoder::EventDecoder(FrameGrid grid, std::vector<std::string> classes, std::vector<EventRule> rules)
    : grid_(grid),
      classes_(std::move(classes)),
      rules_(std::move(rules)),
      open_event_onsets_(classes_.size(), kNoOpenEvent),
      median_window_(std::ranges::max(rules_, {}, &EventRule::median_frames).median_frames) {}

DecodedChunk EventDecoder::push_frames(std::span<const float> scores, double duration_seconds, bool is_last) {
  const int64_t half_window = std::ssize(median_window_) / 2;
  for (const float score : scores) buffered_scores_.push_back(std::isnan(score) ? 0 : score);  // NaN cannot be sorted
  const size_t values_per_clip = grid_.frames_per_clip * classes_.size();
  for (size_t remaining_count = scores.size(); remaining_count >= values_per_clip; remaining_count -= values_per_clip) {
    for (size_t class_index = 0; class_index < classes_.size(); ++class_index)
      apply_boxes(std::span(buffered_scores_).last(remaining_count).first(values_per_clip), class_index);
  }
  received_frame_count_ += std::ssize(scores) / std::ssize(classes_);
  const auto get_edge_seconds = [&, duration_milliseconds = std::floor(duration_seconds * 1000 + 1e-6)](int64_t frame) {
    return std::min(std::round(grid_.get_onset_seconds(frame) * 1000), duration_milliseconds) / 1000;
  };

  DecodedChunk decoded{.scores = {.classes = classes_, .edges_seconds = {get_edge_seconds(decoded_frame_count_)}}};
  const auto set_active = [&](size_t class_index, bool is_active) {
    double& onset = open_event_onsets_[class_index];
    const double current_seconds = decoded.scores.edges_seconds.back();
    if (is_active && onset == kNoOpenEvent) onset = current_seconds;
    if (!is_active && onset != kNoOpenEvent)
      decoded.events.push_back({std::exchange(onset, kNoOpenEvent), current_seconds, classes_[class_index]});
  };
  for (; decoded_frame_count_ < received_frame_count_ - (is_last ? 0 : half_window); ++decoded_frame_count_) {
    if (get_edge_seconds(decoded_frame_count_ + 1) == decoded.scores.edges_seconds.back())
      continue;  // padding beyond the end of the recording
    for (size_t class_index = 0; class_index < classes_.size(); ++class_index) {
      set_active(class_index, decoded.scores.values.emplace_back(compute_median(decoded_frame_count_, class_index)) >
                                  rules_[class_index].threshold);
    }
    decoded.scores.edges_seconds.push_back(get_edge_seconds(decoded_frame_count_ + 1));
  }
  for (size_t class_index = 0; is_last && class_index < classes_.size(); ++class_index) set_active(class_index, false);

  const int64_t expired_frame_count = std::max<int64_t>(decoded_frame_count_ - half_window - first_buffered_frame_, 0);
  buffered_scores_.erase(buffered_scores_.begin(),
                         buffered_scores_.begin() + expired_frame_count * std::ssize(classes_));
  first_buffered_frame_ += expired_frame_count;
  return decoded;
}

void EventDecoder::apply_boxes(std::span<float> clip_scores, size_t class_index) const {
  if (rules_[class_index].box_frames == 0) return;
  std::vector<float> class_scores(grid_.frames_per_clip);
  for (size_t frame = 0; frame < class_scores.size(); ++frame)
    class_scores[frame] = clip_scores[frame * classes_.size() + class_index];
  class_scores = compute_box_scores(class_scores, rules_[class_index]);
  for (size_t frame = 0; frame < class_scores.size(); ++frame)
    clip_scores[frame * classes_.size() + class_index] = class_scores[frame];
}

float EventDecoder::compute_median(int64_t frame, size_t class_index) {
  const auto window = std::span(median_window_).first(rules_[class_index].median_frames);
  const int64_t half_window = std::ssize(window) / 2;
  for (int64_t i = 0; i < std::ssize(window); ++i) {
    const int64_t buffer_frame = reflect_index(frame - half_window + i, received_frame_count_) - first_buffered_frame_;
    window[i] = buffered_scores_[buffer_frame * classes_.size() + class_index];
  }
  std::ranges::nth_element(window, window.begin() + half_window);
  return window[half_window];
}

}  // namespace sed
