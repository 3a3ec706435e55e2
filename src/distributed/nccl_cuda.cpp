#include <c10/cuda/CUDAStream.h>
#include <nccl.h>

#include <memory>
#include <mutex>

#include "distributed/nccl.h"
#include "distributed/topology.h"
#include "runtime/streams.h"

namespace sed {
namespace {

std::string format_nccl_error(ncclResult_t result) {
  return format_string("NCCL failed: {}. Run the same command to resume, with NCCL_DEBUG=WARN for details",
                       ncclGetErrorString(result));
}

void check_nccl_result(ncclResult_t result) {
  if (result != ncclSuccess) throw Error(ExitStatus::kFailure, format_nccl_error(result));
}

void set_nccl_environment(const Communicator& world, bool is_any_gpu_shared) {
  const LocalRankInfo rank_info = get_local_rank_info(world);
  // On one host NCCL needs only the loopback interface, and would otherwise listen on an external one.
  if (rank_info.local_rank_count == world.size()) ::setenv("NCCL_SOCKET_IFNAME", "lo", /*replace=*/0);
  // NCCL rejects two ranks with the same host ID and PCI bus ID, so ranks that share a GPU need distinct host IDs.
  if (is_any_gpu_shared)
    ::setenv("NCCL_HOSTID", format_string("{}-{}", rank_info.hostname, rank_info.local_rank).c_str(), /*replace=*/0);
}

class NcclCommunicator {
 public:
  NcclCommunicator(const Communicator& world, at::Device device)
      : stream_(get_stream(device, StreamRole::kCollectives)),
        watchdog_(world.get_timeout_seconds(), RankTimeoutError(world.get_timeout_seconds()).what(),
                  [this] { return poll_async_error(); }) {
    ncclUniqueId id{};
    const std::string id_bytes = world.run_on_root_and_broadcast([&] {
      check_nccl_result(ncclGetUniqueId(&id));
      return std::string(id.internal, sizeof id.internal);
    });
    id_bytes.copy(id.internal, sizeof id.internal);
    const Watchdog::Guard timeout_guard = watchdog_.arm();
    ncclComm_t handle = nullptr;
    check_nccl_result(ncclCommInitRank(&handle, world.size(), id, world.rank()));
    exchange_handle(handle);
  }
  NcclCommunicator(const NcclCommunicator&) = delete;
  NcclCommunicator& operator=(const NcclCommunicator&) = delete;

  // Unlike ncclCommDestroy, ncclCommAbort does not wait for peers. Every all-reduce whose result is used has completed.
  ~NcclCommunicator() {
    const Watchdog::Guard timeout_guard = watchdog_.arm();
    ncclCommAbort(exchange_handle(nullptr));
  }

  void all_reduce(at::TensorList tensors) const {
    check_nccl_result(ncclGroupStart());
    for (const at::Tensor& tensor : tensors) {
      const ncclDataType_t type = tensor.scalar_type() == at::kDouble ? ncclFloat64 : ncclFloat32;
      check_nccl_result(
          ncclAllReduce(tensor.data_ptr(), tensor.data_ptr(), tensor.numel(), type, ncclSum, handle_, stream_));
    }
    check_nccl_result(ncclGroupEnd());
  }

  Watchdog::Guard arm_watchdog() { return watchdog_.arm(); }

 private:
  ncclComm_t exchange_handle(ncclComm_t handle) {
    const std::scoped_lock lock(mutex_);
    return std::exchange(handle_, handle);
  }

  std::string poll_async_error() {
    const std::scoped_lock lock(mutex_);
    ncclResult_t state = ncclSuccess;
    if (handle_ != nullptr) ncclCommGetAsyncError(handle_, &state);
    return state == ncclSuccess || state == ncclInProgress ? "" : format_nccl_error(state);
  }

  std::mutex mutex_;  // guards `handle_` against the watchdog thread
  ncclComm_t handle_ = nullptr;
  c10::cuda::CUDAStream stream_;
  Watchdog watchdog_;
};

}  // namespace

NcclBackend init_nccl_backend(const Communicator& world, at::Device device, bool is_any_gpu_shared) {
  set_nccl_environment(world, is_any_gpu_shared);
  const auto communicator = std::make_shared<NcclCommunicator>(world, device);
  return {.all_reduce = [=](at::TensorList tensors) { communicator->all_reduce(tensors); },
          .arm_watchdog = [=] { return communicator->arm_watchdog(); }};
}

}  // namespace sed
