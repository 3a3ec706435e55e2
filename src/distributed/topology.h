#pragma once

#include "distributed/communicator.h"

namespace sed {

/// This rank's host, its index among that host's ranks, and its share of the cores.
struct LocalRankInfo {
  std::string hostname;
  int local_rank = 0;
  int local_rank_count = 1;
  int core_count = 1;  // physical cores in its affinity mask, divided among the ranks that share them
};

/// Compares host names and affinity masks across the ranks. A collective.
LocalRankInfo get_local_rank_info(const Communicator& world);

struct GpuAssignment {
  int device_index = 0;
  int rank_count = 1;              // ranks assigned to this rank's GPU
  bool is_any_gpu_shared = false;  // the same on every rank
};

/// Assigns to each rank, in rank order, the least used of its visible GPUs, and returns the assignment of `rank`.
/// Throws InputError if that rank has no visible GPU, or if more than `ranks_per_gpu` ranks are assigned to its GPU.
GpuAssignment assign_gpu(const std::vector<std::vector<std::string>>& visible_uuids_by_rank, int rank,
                         int64_t ranks_per_gpu, const std::string& hostname);

}  // namespace sed
