#pragma once

#include <array>
#include <functional>
#include <stop_token>
#include <utility>

#include "base/stopwatch.h"
#include "distributed/communicator.h"

namespace sed {

/// Exchanges heartbeats, by nonblocking all-reduces, while the ranks work independently. A stop request on one rank
/// propagates to all, and a rank that sends no heartbeat within the timeout makes the others throw RankTimeoutError. No
/// other collective may run from the first `poll_heartbeat` until `wait_for_all_ranks` has returned.
class HeartbeatMonitor {
 public:
  /// Requests a stop on `stop_source` when any rank's source has a stop request.
  HeartbeatMonitor(const Communicator& world, std::stop_source stop_source)
      : world_(&world), stop_source_(std::move(stop_source)) {}

  /// Starts or tests a heartbeat round without blocking. Call it much more often than the timeout.
  void poll_heartbeat() { poll_round(false); }

  /// Continues the heartbeats until every rank has called this function.
  void wait_for_all_ranks();

 private:
  /// Starts or tests a round. Returns true if it has completed and every rank passed `has_finished` = true.
  bool poll_round(bool has_finished);

  const Communicator* world_;
  std::stop_source stop_source_;
  std::function<bool()> is_round_complete_;  // empty between rounds
  std::array<double, 2> rank_counts_{};      // {ranks with a stop request, ranks still working}
  Stopwatch round_stopwatch_;
};

}  // namespace sed
