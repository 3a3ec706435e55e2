#include "experiment/stage_lease.h"

#include "base/backoff.h"
#include "experiment/file_lease.h"

namespace sed {

bool run_stage_with_lease(const Communicator& world, const std::stop_token& stop_token,
                          const RunDirectory& run_directory, const std::string& stage_name,
                          ContentionPolicy contention_policy, const std::function<bool()>& is_complete,
                          const std::function<void()>& run_stage) {
  const fs::path lease_directory = run_directory.get_lease_directory() / stage_name;
  std::unique_ptr<FileLease> lease;
  Backoff backoff(/*initial_seconds=*/0.2, /*max_seconds=*/2);
  const auto poll_lease = [&]() -> std::string {
    lease = FileLease::acquire_unless_alive(lease_directory);
    if (is_complete()) return "done";
    if (lease) return "acquired";
    if (contention_policy == ContentionPolicy::kFail) {
      throw InputError("{} is already running the stage '{}' of {}. Wait for it, or use another --out",
                       FileLease::describe_holder(lease_directory), stage_name, run_directory.root().string());
    }
    backoff.wait();
    return "busy";
  };
  while (true) {
    const std::string state = world.run_on_root_and_broadcast(poll_lease);
    if (state == "done") return false;
    if (world.all_reduce_any(stop_token.stop_requested())) throw make_interrupted_error();
    if (state == "acquired") break;
  }
  run_stage();
  return true;
}

}  // namespace sed
