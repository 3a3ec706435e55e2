#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <memory>

#include "distributed/communicator.h"
#include "distributed/nccl.h"
#include "runtime/all_reducer.h"
#include "runtime/streams.h"

namespace sed {

/// The ranks that train one network, and the all-reduce of tensors over them. Copies share one queue and one set of
/// statistics.
class ProcessGroup {
 public:
  /// The cumulative cost of all-reduces on this rank. Replays of a CUDA graph are not counted.
  struct CollectiveStatistics {
    int64_t collective_count = 0;
    int64_t byte_count = 0;
    double host_seconds = 0;  // includes waiting for other ranks
  };

  /// A group of this rank only, as in a stage-2 job.
  ProcessGroup() = default;
  /// A group of all ranks. GPU tensors are reduced by `nccl` if it is given, and all others by MPI through host memory.
  explicit ProcessGroup(const Communicator& world, NcclBackend nccl = {}) : world_(&world), nccl_(std::move(nccl)) {}

  [[nodiscard]] int rank() const { return world_ != nullptr ? world_->rank() : 0; }
  [[nodiscard]] int size() const { return world_ != nullptr ? world_->size() : 1; }
  [[nodiscard]] bool needs_all_reduce() const { return size() > 1 || nccl_.all_reduce; }

  /// Whether a CUDA graph can capture this group's all-reduces. An MPI all-reduce runs on the host, so it cannot be
  /// captured.
  [[nodiscard]] bool is_capturable() const { return size() == 1 || nccl_.all_reduce; }

  /// Sums `tensors` over the ranks, in place, in one collective. They must be contiguous, and all fp32 or all fp64.
  void all_reduce(at::TensorList tensors) const;

  /// Queues an in-place all-reduce of `tensor`. It is launched after the next `all_reduce`, to overlap with the
  /// backward pass. The result is valid after `wait_all_reduces`.
  void enqueue_all_reduce(const at::Tensor& tensor) const;

  /// All-reduces `last_tensor` with the tensors still queued, and makes the main stream wait for every pending
  /// all-reduce.
  void wait_all_reduces(const at::Tensor& last_tensor) const;

  /// Returns a guard that enforces the timeout on NCCL. Hold it wherever the host may wait for a GPU with pending
  /// all-reduces.
  [[nodiscard]] Watchdog::Guard arm_watchdog() const { return nccl_.arm_watchdog ? nccl_.arm_watchdog() : nullptr; }

  [[nodiscard]] const CollectiveStatistics& get_statistics() const { return state_->statistics; }

  /// Returns a copy of this group in which this rank contributes zeros, for a rank that has no clip of the batch.
  [[nodiscard]] ProcessGroup make_zero_contribution_group() const;

  /// Returns `all_reduce` as a function that holds a copy of this group, or null if no all-reduce is needed.
  [[nodiscard]] AllReducer make_all_reducer() const;

  /// Runs `function` on every rank of the group. If it throws on any rank, every rank throws.
  void run_and_propagate_errors(const std::function<void()>& function) const;

  /// Throws on every rank unless `tensor` is bitwise identical on all ranks. `description` names it in the message.
  void check_equal_across_ranks(const at::Tensor& tensor, const std::string& description) const;

 private:
  /// The state that a group shares with its copies.
  struct SharedState {
    Tensors queued_tensors;
    CollectiveStatistics statistics;
  };

  void launch_all_reduce(at::TensorList tensors) const;

  const Communicator* world_ = nullptr;
  NcclBackend nccl_;
  bool contributes_zeros_ = false;
  std::shared_ptr<SharedState> state_ = std::make_shared<SharedState>();
};

}  // namespace sed
