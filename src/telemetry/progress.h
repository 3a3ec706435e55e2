#pragma once

#include <cstdint>
#include <string>

#include "base/stopwatch.h"

namespace sed {

/// A progress bar with a time estimate. It is redrawn on a terminal, and otherwise logged at increasing intervals.
class ProgressBar {
 public:
  /// `completed_count` units were finished before this process started, and are excluded from the rate estimate.
  ProgressBar(std::string title, int64_t completed_count, int64_t total_count);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void update(int64_t completed_count);

  /// Returns an estimate such as "3 min left".
  [[nodiscard]] std::string format_time_remaining() const;

  /// Delays the next log line. Call it after logging equivalent progress information.
  void reset_log_timer() { log_timer_ = {}; }

 private:
  std::string title_;
  int64_t initial_count_;
  int64_t completed_count_;
  int64_t total_count_;
  Stopwatch start_timer_;
  Stopwatch log_timer_;
  double log_interval_seconds_ = 2;
};

}  // namespace sed
