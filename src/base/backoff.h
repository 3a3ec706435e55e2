#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace sed {

/// Exponential backoff, for loops that poll or retry on a shared file system.
class Backoff {
 public:
  Backoff(double initial_seconds, double max_seconds)
      : initial_seconds_(std::min(initial_seconds, max_seconds)),
        max_seconds_(max_seconds),
        delay_seconds_(initial_seconds_) {}

  /// Sleeps for the current delay, then doubles the delay, up to `max_seconds`.
  void wait() {
    std::this_thread::sleep_for(std::chrono::duration<double>(delay_seconds_));
    delay_seconds_ = std::min(2 * delay_seconds_, max_seconds_);
  }

  /// Restores the delay to `initial_seconds`. Call it after the loop has made progress.
  void reset() { delay_seconds_ = initial_seconds_; }

 private:
  double initial_seconds_;
  double max_seconds_;
  double delay_seconds_;
};

}  // namespace sed
