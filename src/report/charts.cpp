#include "report/charts.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/format.h"
#include "report/axis.h"

namespace sed {
namespace {

constexpr double kLabelWidth = 170;
constexpr double kSummaryWidth = 96;
constexpr double kAxisHeight = 42;

struct ValueRange {
  double low = HUGE_VAL, high = -HUGE_VAL;

  void include(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
};

ValueRange compute_value_range(const std::vector<ChartRow>& rows) {
  ValueRange range;
  for (const ChartRow& row : rows) {
    for (const auto& value : row.values) {
      if (value) range.include(*value);
    }
  }
  return range.low <= range.high ? range : ValueRange{0, 1};
}

Json make_stroke_attributes(const Series& series, const std::string& path) {
  return {{"d", path},
          {"fill", "none"},
          {"stroke", series.colour},
          {"stroke-width", 1.7},
          {"stroke-linejoin", "round"},
          {"stroke-dasharray", series.is_secondary ? "4 3" : "none"}};
}

void draw_bar(Plot& plot, const Series& series, const Box& box, const std::string& tooltip) {
  plot.fill_rectangle(box, series.colour, tooltip);
  plot.elements.back()["attributes"]["opacity"] = series.is_secondary ? 0.4 : 1;
}

/// Returns a plot with a legend below the title, and `content_height` of empty space below the legend.
Plot make_plot_with_legend(const std::string& title, double content_height, const std::vector<Series>& all_series,
                           bool is_bar_chart) {
  constexpr double kMaxNameWidth = 400;
  std::vector<std::pair<const Series*, Point>> entries;
  std::set<std::string> seen_names;
  Point next_position{12, Plot::kTitleHeight + 2};
  for (const Series& series : all_series) {
    if (!seen_names.insert(series.name).second) continue;
    const double entry_width =
        36 + std::min(Plot::kCharacterWidth * static_cast<double>(series.name.size()), kMaxNameWidth);
    if (next_position.x + entry_width > Plot::kWidth) next_position = {12, next_position.y + 16};
    entries.emplace_back(&series, next_position);
    next_position.x += entry_width;
  }
  Plot plot(title, next_position.y + 18 + content_height);
  for (const auto& [series, position] : entries) {
    if (is_bar_chart) {
      draw_bar(plot, *series, {position.x + 4, position.y - 4, 14, 8}, "");
    } else {
      plot.add_element("path",
                       make_stroke_attributes(*series, format_string("M{:.1f} {:.1f}h18", position.x, position.y)));
    }
    plot.draw_text({position.x + 23, position.y}, series->name, "start", kMaxNameWidth);
  }
  return plot;
}

void draw_row_labels(Plot& plot, const Box& box, double y, const ChartRow& row) {
  plot.draw_text({box.left - 10, y}, row.name, "end", box.left - 12, {{"fill", kTextColour}});
  plot.draw_text({box.right() + 14, y}, row.format_summary(), "start", kSummaryWidth,
                 {{"fill", kTextColour}, {"font-weight", 600}});
}

}  // namespace

Plot make_line_chart(const std::string& title, const std::string& x_label, const std::string& y_label,
                     const std::vector<Series>& lines) {
  constexpr double kHeight = 220;
  Plot plot = make_plot_with_legend(title, kHeight + kAxisHeight, lines, false);
  const Box box{58, plot.height - kHeight - kAxisHeight, Plot::kWidth - 76, kHeight};
  ValueRange x_range;
  ValueRange y_range;
  for (const Series& line : lines) {
    for (const auto [x, y] : line.points) {
      x_range.include(x);
      y_range.include(y);
    }
  }
  Axis x_axis = Axis::from_range(x_range.low, x_range.high);
  x_axis.tick_interval = std::max(x_axis.tick_interval, 1.0);
  const Axis y_axis = Axis::from_rounded_range(
      y_range.low > y_range.high / 2 && y_range.low < y_range.high ? y_range.low : 0, y_range.high);
  x_axis.draw_x_axis(plot, box, x_label);
  y_axis.draw_y_axis(plot, box, y_label);
  for (const Series& line : lines) {
    std::string path;
    for (const auto [x, y] : line.points) {
      path += format_string("{}{:.1f} {:.1f}", path.empty() ? 'M' : 'L', x_axis.to_x(box, x), y_axis.to_y(box, y));
    }
    plot.add_element("path", make_stroke_attributes(line, line.points.size() == 1 ? path + "h6" : path), line.name);
  }
  return plot;
}

Plot make_bar_chart(const std::string& title, const std::string& value_label,
                    const std::vector<std::string>& categories, const std::vector<Series>& bars) {
  constexpr double kBarHeight = 8;
  const double row_height = kBarHeight * static_cast<double>(bars.size()) + 10;
  const double height = row_height * static_cast<double>(categories.size());
  Plot plot = make_plot_with_legend(title, height + kAxisHeight, bars, true);
  const Box box{kLabelWidth, plot.height - height - kAxisHeight, Plot::kWidth - kLabelWidth - 18, height};
  const Axis axis = Axis::from_range(0, 1);
  axis.draw_x_axis(plot, box, value_label);
  for (size_t i = 0; i < categories.size(); ++i) {
    plot.draw_text({box.left - 8, box.top + (static_cast<double>(i) + 0.5) * row_height}, categories[i], "end",
                   kLabelWidth - 10, {{"fill", kTextColour}});
  }
  double top = box.top + 5;
  for (const Series& series : bars) {
    for (const auto [category_index, value] : series.points) {
      draw_bar(plot, series, {box.left, top + category_index * row_height, value * box.width, kBarHeight - 1},
               format_string("{}: {:.3f}", series.name, value));
    }
    top += kBarHeight;
  }
  return plot;
}

std::string ChartRow::format_summary() const {
  double value_count = 0;
  double mean = 0;
  double squared_deviation_sum = 0;
  for (const auto& value : values) {
    if (!value) continue;
    const double delta = *value - mean;
    mean += delta / ++value_count;
    squared_deviation_sum += delta * (*value - mean);
  }
  if (value_count == 0) return "–";
  return value_count == 1
             ? format_string("{:.3f}", mean)
             : format_string("{:.3f} ± {:.3f}", mean, std::sqrt(squared_deviation_sum / (value_count - 1)));
}

Plot make_dot_chart(const std::string& title, const std::string& value_label, const std::vector<ChartRow>& rows) {
  constexpr double kRowHeight = 21;
  const Box box{kLabelWidth, Plot::kTitleHeight, Plot::kWidth - kLabelWidth - kSummaryWidth,
                kRowHeight * static_cast<double>(rows.size())};
  Plot plot(title, box.bottom() + kAxisHeight);
  const ValueRange range = compute_value_range(rows);
  const Axis axis = Axis::from_rounded_range(std::max(range.low - 0.01, 0.0), range.high + 0.01);
  axis.draw_x_axis(plot, box, value_label);
  double y = box.top + kRowHeight / 2;
  for (const ChartRow& row : rows) {
    if (row.values.empty()) {
      plot.draw_text({10, y}, row.name, "start", Plot::kWidth - 20, {{"fill", row.colour}, {"font-weight", 600}});
    } else {
      plot.draw_line({box.left, y}, {box.right(), y}, kGridColour);
      draw_row_labels(plot, box, y, row);
    }
    const bool is_single_value = row.values.size() == 1;
    for (const auto& value : row.values) {
      if (!value) continue;
      plot.add_element("circle",
                       {{"cx", axis.to_x(box, *value)},
                        {"cy", y},
                        {"r", is_single_value ? 5 : 3.5},
                        {"fill", row.colour},
                        {"opacity", is_single_value ? 1 : 0.55}},
                       format_string("{:.3f}", *value));
    }
    y += kRowHeight;
  }
  return plot;
}

Plot make_heatmap(const std::string& title, const std::string& column_label, const std::vector<ChartRow>& rows) {
  constexpr double kRowHeight = 34;
  const Box box{64, Plot::kTitleHeight + 20, Plot::kWidth - 64 - kSummaryWidth,
                kRowHeight * static_cast<double>(rows.size())};
  Plot plot(title, box.bottom() + 12);
  const ValueRange range = compute_value_range(rows);
  const size_t column_count = rows.front().values.size();
  const double cell_width = box.width / static_cast<double>(column_count);
  const auto get_column_left = [&](size_t column) { return box.left + cell_width * static_cast<double>(column); };
  for (size_t column = 0; column < column_count; ++column) {
    plot.draw_text({get_column_left(column) + cell_width / 2, box.top - 10},
                   format_string("{} {}", column_label, column), "middle", cell_width);
  }
  plot.draw_text({box.right() + 14, box.top - 10}, "mean ± s.d.");
  double top = box.top;
  for (const ChartRow& row : rows) {
    draw_row_labels(plot, box, top + kRowHeight / 2, row);
    for (size_t column = 0; column < column_count; ++column) {
      const std::optional<double> value = row.values[column];
      const double opacity = value ? 0.1 + 0.5 * (*value - range.low) / std::max(range.high - range.low, 1e-9) : 0;
      const std::string cell_text = ChartRow{.values = {value}}.format_summary();
      plot.fill_rectangle({get_column_left(column) + 1, top + 1, cell_width - 2, kRowHeight - 2}, row.colour,
                          cell_text);
      plot.elements.back()["attributes"]["opacity"] = std::round(opacity * 100) / 100;
      plot.draw_text({get_column_left(column) + cell_width / 2, top + kRowHeight / 2}, cell_text, "middle", cell_width,
                     {{"fill", kTextColour}});
    }
    top += kRowHeight;
  }
  return plot;
}

}  // namespace sed
