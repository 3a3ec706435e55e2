// Measures rank utilisation in stage 2's task queue, with 25 mock jobs whose epochs only sleep.
//
// usage: scripts/build sed_queue_bench && scripts/env mpirun -np 8 sed_queue_bench NEW_DIRECTORY
#include <iostream>
#include <thread>

#include "base/files.h"
#include "base/random.h"
#include "base/stopwatch.h"
#include "distributed/heartbeat_monitor.h"
#include "experiment/task_queue.h"
#include "process_setup.h"
#include "results/history.h"

namespace sed {
namespace {

constexpr int kJobCount = 25;
constexpr int kMinEpochCount = 16;  // the longest job has 3 * kMinEpochCount epochs
constexpr auto kEpochDuration = std::chrono::milliseconds(200);

Task make_mock_task(const fs::path& directory, int64_t epoch_count, double& busy_seconds) {
  return {.lease_directory = directory / "claim",
          .is_finished = [=] { return count_logged_epochs(directory) >= epoch_count; },
          .count_completed_units = [=] { return count_logged_epochs(directory); },
          .run_next_unit =
              [=, &busy_seconds] {
                std::this_thread::sleep_for(kEpochDuration);
                busy_seconds += std::chrono::duration<double>(kEpochDuration).count();
                write_file(directory / "log.jsonl", std::string(count_logged_epochs(directory) + 1, '\n'));
              }};
}

void measure_utilisation(const fs::path& directory) {
  const MpiSession mpi_session;
  const Communicator world;
  double busy_seconds = 0;
  std::vector<Task> tasks;
  for (int job_index = 0; job_index < kJobCount; ++job_index) {
    const int64_t epoch_count =
        kMinEpochCount + RngKey(0).permute_index(job_index, kJobCount) * 2 * kMinEpochCount / (kJobCount - 1);
    tasks.push_back(make_mock_task(directory / std::to_string(job_index), epoch_count, busy_seconds));
  }
  std::ignore = world.all_reduce_any(false);
  const Stopwatch stopwatch;
  HeartbeatMonitor heartbeat_monitor(world, std::stop_source());
  run_task_queue(tasks, [&] {
    heartbeat_monitor.poll_heartbeat();
    return false;
  });
  heartbeat_monitor.wait_for_all_ranks();
  const double seconds = stopwatch.get_elapsed_seconds();
  world.all_reduce(std::span(&busy_seconds, 1));
  if (!world.is_root()) return;
  std::cout << format_string("{} ranks were {:.1f}% busy for {:.1f} s\n", world.size(),
                             100 * busy_seconds / seconds / world.size(), seconds);
}

}  // namespace
}  // namespace sed

int main(int argc, char** argv) {
  try {
    if (argc != 2) throw std::runtime_error("usage: sed_queue_bench NEW_DIRECTORY");
    sed::measure_utilisation(argv[1]);
  } catch (const std::exception& error) {
    sed::exit_with_error(error.what());
  }
}
