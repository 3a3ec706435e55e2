#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>

namespace sed {

/// Whether mpirun or srun started this process.
inline bool is_started_by_mpi_launcher() {
  constexpr std::array kLauncherVariables = {"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"};
  return std::ranges::any_of(kLauncherVariables, [](const char* name) { return std::getenv(name) != nullptr; });
}

/// Call it when the world has one rank. Throws an InputError if this process is one of several tasks of an `srun` step,
/// which means that MPI has not connected the tasks.
void validate_single_rank_launch();

}  // namespace sed
