#include "postprocess/event_boxes.h"

#include <algorithm>
#include <numeric>

namespace sed {
namespace {

using ScoreSpan = std::span<const float>;

/// The step filter's output at a frame boundary is the mean of the next `half_length` frames minus the mean of the
/// previous `half_length` frames. A candidate event extends from a local maximum of that output to the next local
/// minimum.
std::vector<ScoreSpan> find_candidate_events(ScoreSpan scores, int64_t half_length) {
  const auto get_score = [&](int64_t frame) { return frame >= 0 && frame < std::ssize(scores) ? scores[frame] : 0; };
  const auto is_filter_decreasing = [&](int64_t frame) {
    return 2 * get_score(frame) > get_score(frame - half_length) + get_score(frame + half_length) + kMinStepFilterDrop;
  };
  std::vector<ScoreSpan> events;
  for (int64_t frame = 0; frame < std::ssize(scores); ++frame) {
    const int64_t onset = frame;
    while (is_filter_decreasing(frame)) ++frame;
    if (frame > onset) events.push_back(scores.subspan(onset, frame - onset));
  }
  return events;
}

bool should_merge_events(ScoreSpan previous_event, ScoreSpan next_event, float merge_ratio) {
  const float max_score = std::max(std::ranges::max(previous_event), std::ranges::max(next_event));
  return max_score < merge_ratio * std::ranges::min(ScoreSpan(previous_event.end(), next_event.begin()));
}

}  // namespace

std::vector<float> compute_box_scores(std::span<const float> scores, const EventRule& rule) {
  const std::vector<ScoreSpan> events = find_candidate_events(scores, rule.box_frames);
  std::vector<float> boxed_scores(scores.size());
  for (auto event = events.begin(); event != events.end(); ++event) {
    const auto onset = event->begin();
    while (event + 1 != events.end() && should_merge_events(event[0], event[1], static_cast<float>(rule.merge_ratio)))
      ++event;
    const auto frame_count = event->end() - onset;
    std::fill_n(boxed_scores.begin() + (onset - scores.begin()), frame_count,
                std::accumulate(onset, event->end(), 0.0F) / static_cast<float>(frame_count));
  }
  return boxed_scores;
}

}  // namespace sed
