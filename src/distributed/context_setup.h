#pragma once

#include "distributed/process_group.h"
#include "runtime/execution_context.h"

namespace sed {

/// Selects this rank's device, thread count and kernels. A collective.
ExecutionContext init_execution_context(const Communicator& world, const RunSettings& settings,
                                        const std::string& precision);

/// Returns the process group of all ranks, with NCCL if `context` uses it. A collective.
ProcessGroup make_world_group(const Communicator& world, const ExecutionContext& context);

}  // namespace sed
