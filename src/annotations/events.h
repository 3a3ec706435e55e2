#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace sed {

struct Event {
  double onset_seconds;
  double offset_seconds;
  std::string label;

  auto operator<=>(const Event&) const = default;
};

using Events = std::vector<Event>;

/// An event with a soft label.
struct SoftEvent {
  Event event;
  double confidence;  // over 0 and at most 1

  auto operator<=>(const SoftEvent&) const = default;
};

using SoftEvents = std::vector<SoftEvent>;

/// Maps a network's output frames to times in a recording that is split into consecutive clips.
struct FrameGrid {
  int64_t frames_per_clip;
  double frame_seconds;
  double clip_seconds;

  /// Returns the time at which a frame starts. `frame_index` counts from the start of the recording, across clips.
  [[nodiscard]] double get_onset_seconds(int64_t frame_index) const;
};

/// Sets `targets` to 1 in the frames of clip `clip_index` that `events` cover. Onsets and offsets round to the nearest
/// frame boundary. An event that would then cover no frame sets the frame that contains its midpoint.
/// `targets` is [frames_per_clip, classes], and `classes` is sorted. Events of other classes are ignored.
void encode_events(const Events& events, int64_t clip_index, const FrameGrid& grid,
                   const std::vector<std::string>& classes, std::span<float> targets);

/// Like `encode_events`, but each frame gets the maximum confidence of the events of its class that cover it.
void encode_soft_events(const SoftEvents& events, int64_t clip_index, const FrameGrid& grid,
                        const std::vector<std::string>& classes, std::span<float> targets);

}  // namespace sed
