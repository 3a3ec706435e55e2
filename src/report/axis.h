#pragma once

#include <string>
#include <vector>

#include "report/plot.h"

namespace sed {

/// A linear chart axis over [low, high], with ticks at multiples of `tick_interval`.
struct Axis {
  double low, high, tick_interval;

  /// Spans exactly [low, high]. The tick interval is 1, 2 or 5 times a power of ten.
  static Axis from_range(double low, double high);

  /// Widens [low, high] so that both ends fall on ticks.
  static Axis from_rounded_range(double low, double high);

  /// The plot's x coordinate of `value`, with `low` at the left edge of `box`.
  [[nodiscard]] double to_x(const Box& box, double value) const { return box.left + box.width * get_fraction(value); }

  /// The plot's y coordinate of `value`, with `low` at the bottom edge of `box`.
  [[nodiscard]] double to_y(const Box& box, double value) const {
    return box.bottom() - box.height * get_fraction(value);
  }

  /// Draws vertical grid lines in `box`, and the tick labels and `label` below it.
  void draw_x_axis(Plot& plot, const Box& box, const std::string& label) const;

  /// Draws horizontal grid lines in `box`, and the tick labels and `label` to its left.
  void draw_y_axis(Plot& plot, const Box& box, const std::string& label) const;

 private:
  [[nodiscard]] double get_fraction(double value) const { return (value - low) / (high - low); }
  [[nodiscard]] std::vector<double> compute_ticks() const;
};

}  // namespace sed
