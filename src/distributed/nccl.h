#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

#include "base/watchdog.h"
#include "distributed/communicator.h"

namespace sed {

/// An NCCL communicator over all ranks' GPUs. It must outlive every CUDA graph that captured its all-reduces.
struct NcclBackend {
  /// Queues an in-place sum of the tensors, as one collective, on the stream StreamRole::kCollectives.
  std::function<void(at::TensorList)> all_reduce;

  /// NCCL has no timeout, and reports a lost connection only when polled. While the returned guard exists, a timeout or
  /// an NCCL error terminates the process.
  std::function<Watchdog::Guard()> arm_watchdog;
};

/// A collective. nccl_cuda.cpp defines it in a CUDA build, and nccl_none.cpp otherwise.
NcclBackend init_nccl_backend(const Communicator& world, at::Device device, bool is_any_gpu_shared);

}  // namespace sed
