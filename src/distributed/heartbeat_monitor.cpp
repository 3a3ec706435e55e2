#include "distributed/heartbeat_monitor.h"

#include <thread>

namespace sed {

bool HeartbeatMonitor::poll_round(bool has_finished) {
  if (!is_round_complete_) {
    rank_counts_ = {stop_source_.stop_requested() ? 1.0 : 0.0, has_finished ? 0.0 : 1.0};
    is_round_complete_ = world_->start_all_reduce(rank_counts_);
    round_stopwatch_ = {};
  }
  if (!is_round_complete_()) {
    if (round_stopwatch_.get_elapsed_seconds() > world_->get_timeout_seconds())
      throw RankTimeoutError(world_->get_timeout_seconds());
    return false;
  }
  is_round_complete_ = nullptr;
  if (rank_counts_[0] > 0) stop_source_.request_stop();
  return rank_counts_[1] == 0;
}

void HeartbeatMonitor::wait_for_all_ranks() {
  while (!poll_round(true)) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace sed
