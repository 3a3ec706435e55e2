#pragma once

#include <dlfcn.h>

#include <cstdlib>
#include <stdexcept>

#include "base/launch_environment.h"

namespace sed {

/// Loads the commands library, which links LibTorch and MPI, and calls its function `entry_name`. Returns the exit
/// status.
inline int call_library_entry_point(const char* entry_name, int argc, char** argv) {
  // UCX, which Open MPI links, spends 0.4 s installing memory hooks when it is loaded. A process started without an MPI
  // launcher does not need them.
  if (!is_started_by_mpi_launcher()) ::setenv("UCX_MEM_EVENTS", "no", /*replace=*/0);
  void* library = ::dlopen(SED_COMMANDS_LIBRARY, RTLD_LAZY | RTLD_GLOBAL);
  void* entry_point = library != nullptr ? ::dlsym(library, entry_name) : nullptr;
  if (entry_point == nullptr) throw std::runtime_error(::dlerror());
  return reinterpret_cast<int (*)(int, char**)>(entry_point)(argc, argv);
}

}  // namespace sed
