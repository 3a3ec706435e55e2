#include "report/axis.h"

#include <algorithm>
#include <cmath>

#include "base/format.h"

namespace sed {

Axis Axis::from_range(double low, double high) {
  if (high - low < 1e-6) high = low + 1;
  const double min_interval = (high - low) / 7;
  const double power_of_ten = std::pow(10, std::floor(std::log10(min_interval)));
  double tick_interval = 10 * power_of_ten;
  for (const double factor : {5, 2, 1}) {
    if (factor * power_of_ten >= min_interval) tick_interval = factor * power_of_ten;
  }
  return {low, high, tick_interval};
}

Axis Axis::from_rounded_range(double low, double high) {
  const Axis exact = from_range(low, high);
  return {std::floor(exact.low / exact.tick_interval) * exact.tick_interval,
          std::ceil(exact.high / exact.tick_interval) * exact.tick_interval, exact.tick_interval};
}

std::vector<double> Axis::compute_ticks() const {
  std::vector<double> values;
  for (auto i = std::llround(std::ceil(low / tick_interval - 1e-6));
       static_cast<double>(i) <= high / tick_interval + 1e-6; ++i) {
    values.push_back(static_cast<double>(i) * tick_interval);
  }
  return values;
}

void Axis::draw_x_axis(Plot& plot, const Box& box, const std::string& label) const {
  for (const double tick : compute_ticks()) {
    plot.draw_line({to_x(box, tick), box.top}, {to_x(box, tick), box.bottom()}, kGridColour);
    plot.draw_text({to_x(box, tick), box.bottom() + 11}, format_string("{:g}", tick), "middle");
  }
  plot.draw_text({box.left + box.width / 2, box.bottom() + 27}, label, "middle", box.width);
}

void Axis::draw_y_axis(Plot& plot, const Box& box, const std::string& label) const {
  for (const double tick : compute_ticks()) {
    plot.draw_line({box.left, to_y(box, tick)}, {box.right(), to_y(box, tick)}, kGridColour);
    plot.draw_text({box.left - 6, to_y(box, tick)}, format_string("{:g}", tick), "end");
  }
  plot.draw_text({-box.top - box.height / 2, 14}, label, "middle", box.height,
                 {{"fill", kMutedTextColour}, {"transform", "rotate(-90)"}});
}

}  // namespace sed
