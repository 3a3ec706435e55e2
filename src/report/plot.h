#pragma once

#include <string>
#include <string_view>

#include "base/json.h"

namespace sed {

struct Point {
  double x, y;
};

struct Box {
  double left, top, width, height;

  [[nodiscard]] double right() const { return left + width; }
  [[nodiscard]] double bottom() const { return top + height; }
};

inline constexpr const char* kTextColour = "#1d2430";
inline constexpr const char* kMutedTextColour = "#566072";
inline constexpr const char* kGridColour = "#e4e8ee";

/// Returns the CSS colour of series `index`. The first eight are distinguishable with common colour-vision
/// deficiencies.
std::string get_series_colour(size_t index);

/// A list of SVG elements, which the page template renders. The origin is the top left corner.
struct Plot {
  static constexpr double kWidth = 580;
  static constexpr double kTitleHeight = 36;
  static constexpr double kCharacterWidth = 6.2;

  Plot(std::string plot_title, double plot_height, double plot_width = kWidth);

  /// Appends an SVG element. `tooltip` is shown on hover.
  void add_element(std::string_view tag, Json attributes, std::string_view tooltip = "", std::string_view text = "");

  void draw_line(Point from, Point to, const std::string& colour);
  void fill_rectangle(Box box, const std::string& colour, std::string_view tooltip = "");

  /// Draws `content` vertically centred on `position.y`, truncated to `max_width`. `anchor` is start, middle or end.
  void draw_text(Point position, std::string_view content, std::string_view anchor = "start", double max_width = kWidth,
                 Json attributes = {{"fill", kMutedTextColour}});

  std::string title;
  double width, height;
  Json elements = Json::array();  // the SVG elements, in drawing order
};

}  // namespace sed
