#pragma once

#include <functional>
#include <stop_token>

#include "distributed/communicator.h"
#include "serialization/run_directory.h"

namespace sed {

/// The behaviour when another launch holds a stage's lease. Short stages use kWait.
enum class ContentionPolicy : uint8_t { kFail, kWait };

/// Acquires the stage's lease and calls `run_stage` on every rank, unless `is_complete` returns true on rank 0. Returns
/// whether the stage was run. Collective.
bool run_stage_with_lease(const Communicator& world, const std::stop_token& stop_token,
                          const RunDirectory& run_directory, const std::string& stage_name,
                          ContentionPolicy contention_policy, const std::function<bool()>& is_complete,
                          const std::function<void()>& run_stage);

}  // namespace sed
