#include "report/timeline.h"

#include <algorithm>
#include <map>

#include "base/format.h"
#include "report/axis.h"

namespace sed {

Events crop_events(const Timeline& timeline, const Events& events) {
  Events cropped;
  for (Event event : events) {
    event.onset_seconds = std::max(event.onset_seconds, timeline.start_seconds);
    event.offset_seconds = std::min(event.offset_seconds, timeline.end_seconds);
    if (event.onset_seconds < event.offset_seconds) cropped.push_back(event);
  }
  return cropped;
}

Plot draw_timeline(const Timeline& timeline, double width) {
  constexpr size_t kMaxLaneCount = 20;
  constexpr double kLaneHeight = 22;
  constexpr double kBarHeight = 7;
  std::map<std::string, double> lane_tops;  // class label to the y coordinate of its lane's top edge
  const Box image_box{width / 6 + 10, Plot::kTitleHeight + 14, width * 5 / 6 - 24, 120};
  bool has_omitted_classes = false;
  for (const Events* events : {&timeline.truth, &timeline.detected}) {
    for (const Event& event : *events) {
      has_omitted_classes =
          has_omitted_classes || (lane_tops.size() == kMaxLaneCount && !lane_tops.contains(event.label));
      if (lane_tops.size() < kMaxLaneCount)
        lane_tops.emplace(event.label, image_box.bottom() + 4 + kLaneHeight * static_cast<double>(lane_tops.size()));
    }
  }
  const Box plot_box{image_box.left, image_box.top, image_box.width,
                     image_box.height + 4 + kLaneHeight * static_cast<double>(lane_tops.size())};
  Plot plot(timeline.title, plot_box.bottom() + 38, width);
  plot.draw_text({10, 34},
                 timeline.remark + (has_omitted_classes ? format_string(" (the first {} classes)", kMaxLaneCount) : ""),
                 "start", width);
  const Axis axis = Axis::from_range(timeline.start_seconds, timeline.end_seconds);
  axis.draw_x_axis(plot, plot_box, "seconds");

  for (const std::string& image : timeline.images) {
    plot.add_element("image", {{"x", image_box.left},
                               {"y", image_box.top},
                               {"width", image_box.width},
                               {"height", image_box.height},
                               {"preserveAspectRatio", "none"},
                               {"href", "data:image/png;base64," + image}});
  }
  plot.draw_text({image_box.left - 6, image_box.top + 5}, format_string("{:g} kHz", timeline.top_hertz / 1000), "end");
  plot.draw_text({image_box.left - 6, image_box.top + image_box.height / 2}, "mel", "end");
  plot.draw_text({image_box.left - 6, image_box.bottom() - 5}, "0", "end");

  for (const auto& [label, top] : lane_tops) {
    plot.draw_text({plot_box.left - 6, top + kLaneHeight / 2}, label, "end", plot_box.left - 8,
                   {{"fill", kTextColour}});
    plot.draw_line({plot_box.left, top + kLaneHeight}, {plot_box.right(), top + kLaneHeight}, kGridColour);
  }
  const auto draw_events = [&](const Events& events, const char* legend_label, const std::string& colour,
                               double row_index) {
    if (events.empty()) return;
    plot.fill_rectangle({10 + 60 * row_index, plot_box.bottom() + 24, 12, kBarHeight}, colour);
    plot.draw_text({26 + 60 * row_index, plot_box.bottom() + 27}, legend_label);
    for (const auto& [onset, offset, label] : events) {
      if (!lane_tops.contains(label)) continue;
      const double left = axis.to_x(plot_box, onset);
      plot.fill_rectangle({left, lane_tops.at(label) + 3 + row_index * (kBarHeight + 2),
                           std::max(axis.to_x(plot_box, offset) - left, 1.0), kBarHeight},
                          colour, format_string("{}, {}: {:.2f} to {:.2f} s", label, legend_label, onset, offset));
    }
  };
  draw_events(timeline.truth, "truth", kTextColour, 0);
  draw_events(timeline.detected, "detected", get_series_colour(1), 1);
  return plot;
}

}  // namespace sed
