#include "experiment/task_queue.h"

#include <atomic>
#include <thread>

#include "base/stopwatch.h"
#include "experiment/file_lease.h"
#include "support/support.h"

namespace sed {
namespace {

struct TaskCounters {
  int unit_count;
  std::atomic<int> completed_count = 0;
  std::atomic<int> active_worker_count = 0;
};

Task make_counting_task(TaskCounters& counter, const fs::path& lease_path, std::function<void()> on_unit) {
  return {.lease_directory = lease_path,
          .is_finished = [&] { return counter.completed_count >= counter.unit_count; },
          .count_completed_units = [&] { return counter.completed_count.load(); },
          .run_next_unit =
              [&, on_unit = std::move(on_unit)] {
                EXPECT_EQ(++counter.active_worker_count, 1);
                on_unit();
                ++counter.completed_count;
                --counter.active_worker_count;
              }};
}

TEST(TaskQueue, SelectsTaskWithFewestCompletedUnits) {
  const TemporaryDirectory directory;
  TaskCounters started_task{4, 2};
  TaskCounters new_task{3};
  std::string execution_order;
  run_task_queue({make_counting_task(started_task, directory / "a", [&] { execution_order += 'a'; }),
                  make_counting_task(new_task, directory / "b", [&] { execution_order += 'b'; })});
  EXPECT_EQ(execution_order, "bbaba");
}

TEST(TaskQueue, RunsEachUnitOnceAndBlocksWorkersUntilCompletion) {
  const TemporaryDirectory directory;
  std::array<TaskCounters, 5> counters{{{3}, {9}, {1}, {6}, {4}}};
  std::vector<Task> tasks;
  tasks.reserve(counters.size());
  for (TaskCounters& counter : counters) {
    tasks.push_back(make_counting_task(counter, directory / std::to_string(counter.unit_count),
                                       [] { std::this_thread::sleep_for(std::chrono::milliseconds(3)); }));
  }
  std::array<std::jthread, 4> workers;
  for (std::jthread& worker : workers) {
    worker = std::jthread([&] {
      run_task_queue(tasks);
      for (const TaskCounters& counter : counters) EXPECT_EQ(counter.completed_count, counter.unit_count);
    });
  }
}

TEST(TaskQueue, BacksOffExponentiallyWhileIdle) {
  const TemporaryDirectory directory;
  const auto other_worker_lease = FileLease::try_acquire(directory / "a");
  TaskCounters counter{1};
  const Stopwatch idle_timer;
  int poll_count = 0;
  run_task_queue({make_counting_task(counter, directory / "a", [] {})}, [&] {
    ++poll_count;
    return idle_timer.get_elapsed_seconds() > 1.5;
  });
  EXPECT_EQ(counter.completed_count, 0);
  EXPECT_LE(poll_count, 6);  // after 0, 0.05, 0.15, 0.35, 0.75 and 1.55 s
}

}  // namespace
}  // namespace sed
