#pragma once

#include <string>
#include <vector>

#include "annotations/events.h"
#include "report/plot.h"

namespace sed {

/// A time range of one recording, drawn as a spectrogram above one lane of events for each class.
struct Timeline {
  std::string title;
  std::string remark;  // subtitle
  double start_seconds = 0;
  double end_seconds = 0;
  double top_hertz = 0;             // frequency at the top edge of the spectrogram
  std::vector<std::string> images;  // base64 PNGs that each span the time range; later ones overlay earlier ones
  Events truth;                     // reference events
  Events detected;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Event, onset_seconds, offset_seconds, label)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Timeline, title, remark, start_seconds, end_seconds, top_hertz, images, truth,
                                   detected)

/// Returns `events` cropped to the time range of `timeline`, without those that lie outside it.
Events crop_events(const Timeline& timeline, const Events& events);

Plot draw_timeline(const Timeline& timeline, double width = Plot::kWidth);

}  // namespace sed
