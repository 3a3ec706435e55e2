#include "report/plot.h"

#include <array>
#include <cmath>

#include "base/format.h"
#include "base/text.h"

namespace sed {

// The Okabe-Ito palette, with grey instead of its yellow, which has too little contrast on white.
std::string get_series_colour(size_t index) {
  constexpr std::array kColours = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                   "#e69f00", "#56b4e9", "#222222", "#8a8f98"};
  return index < kColours.size() ? kColours.at(index)
                                 : format_string("hsl({},60%,{}%)", index * 137 % 360, 30 + index % 3 * 12);
}

Plot::Plot(std::string plot_title, double plot_height, double plot_width)
    : title(std::move(plot_title)), width(plot_width), height(plot_height) {
  constexpr double kButtonWidth = 80;
  fill_rectangle({0, 0, width, height}, "white");
  draw_text({10, 16}, title, "start", (width - kButtonWidth) * 11 / 13,
            {{"fill", kTextColour}, {"font-size", 13}, {"font-weight", 600}});
}

void Plot::add_element(std::string_view tag, Json attributes, std::string_view tooltip, std::string_view text) {
  for (Json& value : attributes) {
    if (value.is_number_float()) value = std::round(value.get<double>() * 100) / 100;
  }
  elements.push_back({{"tag", tag},
                      {"attributes", attributes},
                      {"tooltip", replace_control_characters(tooltip)},
                      {"text", replace_control_characters(text)}});
}

void Plot::draw_line(Point from, Point to, const std::string& colour) {
  add_element("line", {{"x1", from.x}, {"y1", from.y}, {"x2", to.x}, {"y2", to.y}, {"stroke", colour}});
}

void Plot::fill_rectangle(Box box, const std::string& colour, std::string_view tooltip) {
  add_element("rect", {{"x", box.left}, {"y", box.top}, {"width", box.width}, {"height", box.height}, {"fill", colour}},
              tooltip);
}

void Plot::draw_text(Point position, std::string_view content, std::string_view anchor, double max_width,
                     Json attributes) {
  const std::string truncated = truncate_text(content, static_cast<size_t>(max_width / kCharacterWidth));
  attributes.update({{"x", position.x}, {"y", position.y + 4}, {"text-anchor", anchor}});
  add_element("text", attributes, truncated == content ? "" : content, truncated);
}

}  // namespace sed
