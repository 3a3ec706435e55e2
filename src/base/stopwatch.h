#pragma once

#include <chrono>
#include <utility>

namespace sed {

class Stopwatch {
 public:
  [[nodiscard]] double get_elapsed_seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  /// Returns the elapsed seconds and restarts the stopwatch.
  double take_lap_seconds() {
    const auto lap_start = std::exchange(start_, std::chrono::steady_clock::now());
    return std::chrono::duration<double>(start_ - lap_start).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace sed
