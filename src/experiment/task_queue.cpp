#include "experiment/task_queue.h"

#include <map>

#include "base/backoff.h"
#include "experiment/file_lease.h"

namespace sed {
namespace {

bool try_run_unit(const Task& task) {
  const std::unique_ptr<FileLease> lease = FileLease::try_acquire(task.lease_directory);
  if (lease && !task.is_finished()) task.run_next_unit();
  return lease != nullptr;
}

}  // namespace

void run_task_queue(const std::vector<Task>& tasks, const std::function<bool()>& should_stop) {
  Backoff backoff(/*initial_seconds=*/0.05, /*max_seconds=*/1);
  while (!should_stop()) {
    std::multimap<int64_t, const Task*> tasks_by_progress;
    for (const Task& task : tasks) {
      if (!task.is_finished()) tasks_by_progress.emplace(task.count_completed_units(), &task);
    }
    if (tasks_by_progress.empty()) return;
    auto candidate = tasks_by_progress.begin();
    while (candidate != tasks_by_progress.end() && !try_run_unit(*candidate->second)) ++candidate;
    candidate == tasks_by_progress.end() ? backoff.wait() : backoff.reset();
  }
}

}  // namespace sed
