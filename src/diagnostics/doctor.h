#pragma once

#include <set>
#include <string>
#include <vector>

#include "distributed/communicator.h"
#include "runtime/execution_context.h"

namespace sed {

struct RankHardware {
  std::string hostname;
  int core_count = 0;
  int thread_count = 0;
  std::string instruction_set;
  std::string gpu_description;  // empty without a GPU
};

/// The comparison of one operator with its reference implementation.
struct OpCheckResult {
  struct Comparison {
    double max_relative_error = 0;
    bool is_within_tolerance = false;
  };

  std::string name;
  Comparison fp32;
  Comparison bf16;
};

struct NetworkFallbacks {
  std::string network;
  std::set<std::string> operators;  // CUDA operators that fall back to LibTorch's at the default model.width
};

struct AllReduceTiming {
  std::string description;
  size_t byte_count = 0;
  double median_seconds = 0;
};

struct DoctorResult {
  std::string torch_version;
  std::string mpi_version;
  std::vector<RankHardware> ranks;
  std::string backend_name;                 // "CUDA kernels" or "fused operators"
  std::vector<OpCheckResult> op_checks;     // on this rank's device
  std::vector<NetworkFallbacks> fallbacks;  // empty on CPUs
  bool uses_nccl = false;
  std::vector<AllReduceTiming> all_reduces;  // empty with one rank
};

/// Formats one row for each operator. The error that `run_doctor` throws for an incorrect operator includes this table.
std::string format_op_checks(const std::vector<OpCheckResult>& results);

/// Lists each rank's host, cores and GPU, checks the operators against their reference implementations, and checks and
/// times an all-reduce. Throws if a check fails. A collective.
DoctorResult run_doctor(const Communicator& world, const ExecutionContext& context);

}  // namespace sed
