#include "distributed/process_group.h"

#include <ATen/ops/cat.h>

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "base/stopwatch.h"
#include "runtime/graph.h"

namespace sed {
namespace {

void all_reduce_with_mpi(const Communicator& world, const Tensors& flat_tensors) {
  const at::Tensor host_buffer = (flat_tensors.size() == 1 ? flat_tensors.front() : at::cat(flat_tensors)).cpu();
  const auto element_count = static_cast<size_t>(host_buffer.numel());
  if (host_buffer.scalar_type() == at::kDouble) {
    world.all_reduce(std::span(host_buffer.data_ptr<double>(), element_count));
  } else {
    world.all_reduce(std::span(host_buffer.data_ptr<float>(), element_count));
  }
  int64_t offset = 0;
  for (const at::Tensor& tensor : flat_tensors)
    tensor.copy_(host_buffer.narrow(0, std::exchange(offset, offset + tensor.numel()), tensor.numel()));
}

}  // namespace

void ProcessGroup::launch_all_reduce(at::TensorList tensors) const {
  const Stopwatch stopwatch;
  Tensors flat_tensors;
  for (const at::Tensor& tensor : tensors) {
    TORCH_CHECK(tensor.scalar_type() == at::kFloat || tensor.scalar_type() == at::kDouble,
                "all_reduce: expected tensors of dtype Float or Double, got ", tensor.scalar_type());
    flat_tensors.push_back(tensor.view(-1));
    if (contributes_zeros_) tensor.zero_();
    state_->statistics.byte_count += static_cast<int64_t>(tensor.nbytes());
  }
  if (flat_tensors.front().is_cuda() && nccl_.all_reduce) {
    wait_stream(flat_tensors.front().device(), StreamRole::kMain, StreamRole::kCollectives);
    nccl_.all_reduce(flat_tensors);
  } else {
    run_as_graph_node([world = world_, flat_tensors] { all_reduce_with_mpi(*world, flat_tensors); });
  }
  ++state_->statistics.collective_count;
  state_->statistics.host_seconds += stopwatch.get_elapsed_seconds();
}

void ProcessGroup::all_reduce(at::TensorList tensors) const {
  if (!needs_all_reduce()) return;
  launch_all_reduce(tensors);
  wait_stream(tensors.front().device(), StreamRole::kCollectives, StreamRole::kMain);
  if (!state_->queued_tensors.empty()) launch_all_reduce(std::exchange(state_->queued_tensors, {}));
}

void ProcessGroup::enqueue_all_reduce(const at::Tensor& tensor) const {
  if (needs_all_reduce()) state_->queued_tensors.push_back(tensor);
}

void ProcessGroup::wait_all_reduces(const at::Tensor& last_tensor) const {
  enqueue_all_reduce(last_tensor);
  all_reduce(std::exchange(state_->queued_tensors, {}));
}

AllReducer ProcessGroup::make_all_reducer() const {
  if (!needs_all_reduce()) return nullptr;
  return [group = *this](at::TensorList tensors) { group.all_reduce(tensors); };
}

ProcessGroup ProcessGroup::make_zero_contribution_group() const {
  ProcessGroup copy = *this;
  copy.contributes_zeros_ = true;
  return copy;
}

void ProcessGroup::run_and_propagate_errors(const std::function<void()>& function) const {
  if (world_ != nullptr) {
    world_->run_and_propagate_errors(function);
  } else {
    function();
  }
}

void ProcessGroup::check_equal_across_ranks(const at::Tensor& tensor, const std::string& description) const {
  if (size() == 1) return;
  const at::Tensor host_tensor = tensor.cpu().contiguous();
  const auto checksums =
      world_->all_gather(to_hex(hash_bytes({static_cast<const char*>(host_tensor.data_ptr()), host_tensor.nbytes()})));
  const auto mismatch =
      std::ranges::find_if(checksums, [&](const std::string& checksum) { return checksum != checksums.front(); });
  if (mismatch == checksums.end()) return;
  throw CollectiveError(
      ExitStatus::kFailure,
      format_string("the checksum of {} differs between rank 0 ({}) and rank {} ({}). Resume from the last "
                    "checkpoint with all ranks on identical hardware",
                    description, checksums.front(), mismatch - checksums.begin(), *mismatch));
}

}  // namespace sed
