#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <thread>

namespace sed {

/// A thread that terminates the process with an error message when an uninterruptible operation hangs or fails.
class Watchdog {
 public:
  /// While the watchdog is armed, calls `poll_error` every 100 ms. It returns an error message, or "" if there is none.
  Watchdog(double timeout_seconds, std::string timeout_message, std::function<std::string()> poll_error = nullptr);

  /// Keeps the watchdog armed for the guard's lifetime.
  using Guard = std::shared_ptr<void>;
  [[nodiscard]] Guard arm();

  /// Restarts the timeout.
  void reset_timer() { elapsed_ticks_ = 0; }

 private:
  std::atomic<int> guard_count_ = 0;
  std::atomic<int> elapsed_ticks_ = 0;  // unlike a clock, stops while the process is suspended
  std::jthread thread_;
};

}  // namespace sed
