#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAStream.h>
#include <c10/util/ScopeExit.h>

#include <memory>
#include <thread>

#include "runtime/gpu.h"
#include "runtime/graph.h"

// at::cuda::CUDAGraph is not used, because it registers the default random generator, which all threads share: one job
// could not replay its graph while another captures. No graph here uses that generator.
namespace sed {
namespace {

namespace allocator = c10::cuda::CUDACachingAllocator;

/// Routes the calling thread's allocations to its graph memory pool until `endAllocateToPool`. The pool is released
/// when every handle that this function returned has been destroyed.
std::shared_ptr<const c10::MempoolId_t> begin_pool_allocation(c10::DeviceIndex device) {
  thread_local std::weak_ptr<const c10::MempoolId_t> thread_pool_id;
  std::shared_ptr<const c10::MempoolId_t> pool = thread_pool_id.lock();
  if (!pool) thread_pool_id = pool = std::make_shared<const c10::MempoolId_t>(at::cuda::graph_pool_handle());
  allocator::beginAllocateToPool(device, *pool, [thread = std::this_thread::get_id()](cudaStream_t) {
    return std::this_thread::get_id() == thread;
  });
  return {pool.get(), [pool, device](const c10::MempoolId_t* id) { allocator::releasePool(device, *id); }};
}

std::shared_ptr<CUgraph_st> capture_stream(const c10::cuda::CUDAStream& stream, const std::function<void()>& function) {
  cudaGraph_t graph = nullptr;
  C10_CUDA_CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  try {
    function();
  } catch (...) {
    if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) cudaGraphDestroy(graph);
    cudaGetLastError();
    throw;
  }
  C10_CUDA_CHECK(cudaStreamEndCapture(stream, &graph));
  return {graph, cudaGraphDestroy};
}

}  // namespace

std::function<void()> capture_graph(const std::function<void()>& function) {
  const c10::cuda::CUDAStream stream = c10::cuda::getCurrentCUDAStream();

  // During any capture LibTorch releases no cached memory, even if an allocation would then fail.
  if (get_gpu_free_bytes() < get_gpu_reserved_bytes(stream.device())) allocator::emptyCache();
  const auto pool = begin_pool_allocation(stream.device_index());
  thread_local const auto retained_pool = pool;  // the thread's next trainer reuses the pool's memory
  const auto pool_guard = c10::make_scope_exit([&] { allocator::endAllocateToPool(stream.device_index(), *pool); });

  cudaGraphExec_t executable = nullptr;
  C10_CUDA_CHECK(cudaGraphInstantiate(&executable, capture_stream(stream, function).get(),
                                      cudaGraphInstantiateFlagUseNodePriority));
  auto replay = [stream, pool, graph = std::shared_ptr<CUgraphExec_st>(executable, cudaGraphExecDestroy)] {
    C10_CUDA_CHECK(cudaGraphLaunch(graph.get(), stream));
  };
  replay();
  return replay;
}

void run_as_graph_node(const std::function<void()>& function) { function(); }

}  // namespace sed
