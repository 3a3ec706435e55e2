#pragma once

namespace sed {

/// A time span, in seconds.
struct Interval {
  double onset;
  double offset;

  [[nodiscard]] double length() const { return offset - onset; }
};

}  // namespace sed
