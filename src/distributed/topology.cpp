#include "distributed/topology.h"

#include <sched.h>
#include <sys/utsname.h>

#include <algorithm>
#include <bitset>
#include <fstream>
#include <map>

namespace sed {
namespace {

using CoreMask = std::bitset<CPU_SETSIZE>;

/// Returns the physical cores in this process's affinity mask. A core's index is that of its first hardware thread.
CoreMask get_usable_cores() {
  cpu_set_t affinity;
  CPU_ZERO(&affinity);
  ::sched_getaffinity(0, sizeof affinity, &affinity);
  CoreMask cores;
  for (size_t cpu = 0; cpu < cores.size(); ++cpu) {
    if (!CPU_ISSET(cpu, &affinity)) continue;
    size_t first_sibling = cpu;
    std::ifstream(format_string("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu)) >> first_sibling;
    cores.set(first_sibling);
  }
  return cores;
}

}  // namespace

LocalRankInfo get_local_rank_info(const Communicator& world) {
  utsname system_info{};
  ::uname(&system_info);
  const CoreMask local_cores = get_usable_cores();
  const std::vector<std::string> hostnames = world.all_gather(system_info.nodename);
  const std::vector<std::string> core_masks = world.all_gather(local_cores.to_string());

  LocalRankInfo rank_info{.hostname = system_info.nodename, .local_rank_count = 0};
  int sharing_rank_count = 0;
  for (int rank = 0; rank < world.size(); ++rank) {
    if (hostnames[rank] != hostnames[world.rank()]) continue;
    if (rank == world.rank()) rank_info.local_rank = rank_info.local_rank_count;
    ++rank_info.local_rank_count;
    if ((CoreMask(core_masks[rank]) & local_cores).any()) ++sharing_rank_count;
  }
  rank_info.core_count = std::max(static_cast<int>(local_cores.count()) / std::max(sharing_rank_count, 1), 1);
  return rank_info;
}

GpuAssignment assign_gpu(const std::vector<std::vector<std::string>>& visible_uuids_by_rank, int rank,
                         int64_t ranks_per_gpu, const std::string& hostname) {
  const std::vector<std::string>& local_uuids = visible_uuids_by_rank.at(rank);
  if (local_uuids.empty()) {
    throw InputError("found no GPU for rank {} on {}. Check nvidia-smi and CUDA_VISIBLE_DEVICES, or use the CPU", rank,
                     hostname);
  }
  GpuAssignment assignment;
  std::map<std::string, int> rank_counts;
  for (const std::vector<std::string>& uuids : visible_uuids_by_rank) {
    if (uuids.empty()) continue;
    const auto least_used =
        std::ranges::min_element(uuids, {}, [&](const std::string& uuid) { return rank_counts[uuid]; });
    if (++rank_counts[*least_used] > 1) assignment.is_any_gpu_shared = true;
    if (&uuids == &local_uuids) assignment.device_index = static_cast<int>(least_used - uuids.begin());
  }
  assignment.rank_count = rank_counts[local_uuids[assignment.device_index]];
  if (assignment.rank_count > ranks_per_gpu) {
    throw InputError(
        "{} ranks on {} would share one GPU, and run.ranks_per_gpu is {}. Start one rank for each GPU, raise "
        "run.ranks_per_gpu, or use the CPU with run.device=cpu",
        assignment.rank_count, hostname, ranks_per_gpu);
  }
  return assignment;
}

}  // namespace sed
