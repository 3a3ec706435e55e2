#include "annotations/events.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace sed {
namespace {

/// Raises `targets` to at least `confidence` in the frames that `event` covers.
void encode_event(const Event& event, float confidence, int64_t clip_index, const FrameGrid& grid,
                  const std::vector<std::string>& classes, std::span<float> targets) {
  const double clip_start_seconds = static_cast<double>(clip_index) * grid.clip_seconds;
  const auto frame_count = static_cast<double>(grid.frames_per_clip);
  const auto seconds_to_frames = [&](double seconds) { return (seconds - clip_start_seconds) / grid.frame_seconds; };
  double first_frame = std::clamp(std::nearbyint(seconds_to_frames(event.onset_seconds)), 0.0, frame_count);
  double end_frame = std::clamp(std::nearbyint(seconds_to_frames(event.offset_seconds)), 0.0, frame_count);
  const bool starts_in_clip = event.onset_seconds >= clip_start_seconds &&
                              event.onset_seconds < static_cast<double>(clip_index + 1) * grid.clip_seconds;
  if (first_frame == end_frame && starts_in_clip) {
    const double midpoint_seconds = std::midpoint(event.onset_seconds, event.offset_seconds);
    first_frame = std::min(std::floor(seconds_to_frames(midpoint_seconds)), frame_count - 1);
    end_frame = first_frame + 1;
  }
  if (first_frame == end_frame) return;
  const size_t class_index = std::ranges::lower_bound(classes, event.label) - classes.begin();
  if (class_index == classes.size() || classes[class_index] != event.label) return;
  for (auto frame_index = static_cast<size_t>(first_frame); frame_index < static_cast<size_t>(end_frame);
       ++frame_index) {
    float& target = targets[frame_index * classes.size() + class_index];
    target = std::max(target, confidence);
  }
}

}  // namespace

double FrameGrid::get_onset_seconds(int64_t frame_index) const {
  const int64_t clip_index = frame_index / frames_per_clip;
  return static_cast<double>(clip_index) * clip_seconds +
         static_cast<double>(frame_index % frames_per_clip) * frame_seconds;
}

void encode_events(const Events& events, int64_t clip_index, const FrameGrid& grid,
                   const std::vector<std::string>& classes, std::span<float> targets) {
  for (const Event& event : events) encode_event(event, 1, clip_index, grid, classes, targets);
}

void encode_soft_events(const SoftEvents& events, int64_t clip_index, const FrameGrid& grid,
                        const std::vector<std::string>& classes, std::span<float> targets) {
  for (const auto& [event, confidence] : events)
    encode_event(event, static_cast<float>(confidence), clip_index, grid, classes, targets);
}

}  // namespace sed
