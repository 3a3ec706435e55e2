#include "telemetry/progress.h"

#include <algorithm>

#include "base/text.h"
#include "telemetry/log.h"

namespace sed {

ProgressBar::ProgressBar(std::string title, int64_t completed_count, int64_t total_count)
    : title_(std::move(title)),
      initial_count_(completed_count),
      completed_count_(completed_count),
      total_count_(std::max<int64_t>(total_count, 1)) {}

ProgressBar::~ProgressBar() { log::show_status_line(""); }

void ProgressBar::update(int64_t completed_count) {
  constexpr int64_t kBarWidth = 24;
  constexpr double kMaxLogIntervalSeconds = 60;
  if (completed_count == completed_count_) return;
  completed_count_ = std::min(completed_count, total_count_);
  const std::string line =
      format_string("{} [{:.<{}}] {}/{}, {}", title_, std::string(kBarWidth * completed_count_ / total_count_, '#'),
                    kBarWidth, completed_count_, total_count_, format_time_remaining());
  if (log::show_status_line(line) || log_timer_.get_elapsed_seconds() < log_interval_seconds_) return;
  log::write_on_rank_zero(line);
  log_timer_ = {};
  log_interval_seconds_ = std::min(2 * log_interval_seconds_, kMaxLogIntervalSeconds);
}

std::string ProgressBar::format_time_remaining() const {
  const double seconds_per_unit =
      start_timer_.get_elapsed_seconds() / static_cast<double>(std::max<int64_t>(completed_count_ - initial_count_, 1));
  return format_duration(seconds_per_unit * static_cast<double>(total_count_ - completed_count_)) + " left";
}

}  // namespace sed
