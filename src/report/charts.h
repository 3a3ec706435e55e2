#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/plot.h"

namespace sed {

/// One line, or one set of bars. Series with equal names share a legend entry.
struct Series {
  std::string name;
  std::string colour;
  bool is_secondary = false;  // drawn as a dashed line, or as translucent bars
  std::vector<Point> points;
};

Plot make_line_chart(const std::string& title, const std::string& x_label, const std::string& y_label,
                     const std::vector<Series>& lines);

/// Draws a group of horizontal bars for each category. A point's x is its category index, and its y is in [0, 1].
Plot make_bar_chart(const std::string& title, const std::string& value_label,
                    const std::vector<std::string>& categories, const std::vector<Series>& bars);

/// The values of one metric for a group of models, such as the folds of one β.
struct ChartRow {
  std::string name;
  std::string colour;
  std::vector<std::optional<double>> values;  // nullopt for a job that failed or has not finished

  /// Returns "0.512" for one value, the mean and standard deviation ("0.512 ± 0.013") for several, and "–" for none.
  [[nodiscard]] std::string format_summary() const;
};

/// Draws a dot for each value of each row. A row without values is drawn as a heading.
Plot make_dot_chart(const std::string& title, const std::string& value_label, const std::vector<ChartRow>& rows);

/// Draws a cell for each value of each row. Higher values are darker.
Plot make_heatmap(const std::string& title, const std::string& column_label, const std::vector<ChartRow>& rows);

}  // namespace sed
