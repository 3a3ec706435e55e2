#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <vector>

namespace sed {

/// Work that is divided into sequential units. Any process can run the next unit, because all state is in files.
struct Task {
  std::filesystem::path lease_directory;
  std::function<bool()> is_finished;
  std::function<int64_t()> count_completed_units;
  std::function<void()> run_next_unit;
};

/// Runs units until every task is finished, by this or another process, or until `should_stop` returns true. Always
/// selects the unleased task with the fewest completed units, so that tasks finish at about the same time and no rank
/// becomes idle early.
void run_task_queue(const std::vector<Task>& tasks, const std::function<bool()>& should_stop = [] { return false; });

}  // namespace sed
