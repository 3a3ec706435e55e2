#include <ATen/ATen.h>

#include "runtime/cuda_graph_runner.h"
#include "runtime/kernel_launch.h"
#include "support/support.h"

// Checks that the CUDA emulator detects the errors that would fail on a real GPU.
namespace sed::cuda {
namespace {

using testing::ThrowsMessage;

__global__ void reverse_rows(Span<float> x, bool has_barrier) {
  __shared__ std::array<float, 64> row;
  row.at(threadIdx.x) = x[blockIdx.x * 64 + threadIdx.x];
  if (has_barrier) __syncthreads();
  x[blockIdx.x * 64 + threadIdx.x] = row.at(63 - threadIdx.x);
}

__global__ void sum_groups_of_four(Span<float> x, unsigned lane_mask) {
  float sum = x[threadIdx.x];
  for (const int lane_offset : {1, 2}) sum += __shfl_xor_sync(lane_mask << threadIdx.x % 32 / 4 * 4, sum, lane_offset);
  x[threadIdx.x] = sum;
}

__global__ void sync_one_thread() {
  if (threadIdx.x == 1) __syncthreads();
}

TEST(EmulatedThreads, SynchroniseAtBarriersAndShuffle) {
  const at::Tensor input = at::arange(128.0).view({2, 64});
  const auto run_kernel = [&](auto kernel, int block_count, auto argument) {
    at::Tensor x = input.clone();
    launch_kernel(kernel, {block_count, 64}, x, argument);
    return x;
  };
  EXPECT_TRUE(run_kernel(reverse_rows, 2, true).equal(input.flip(1)));
  EXPECT_FALSE(run_kernel(reverse_rows, 2, false).equal(input.flip(1)));
  EXPECT_TRUE(run_kernel(sum_groups_of_four, 1, 0xfU)[0].equal(input[0].view({16, 4}).sum(1).repeat_interleave(4)));
}

TEST(EmulatedThreads, RejectLaunchesThatAreInvalidOnAGpu) {
  const at::Tensor x = at::zeros({127});
  EXPECT_THAT([&] { launch_kernel(reverse_rows, {2, 64}, x, true); },
              ThrowsMessage<c10::Error>(HasSubstr("out of bounds")));
  EXPECT_THAT([&] { launch_kernel(sum_groups_of_four, {1, 64}, x, 0x3); },
              ThrowsMessage<c10::Error>(HasSubstr("outside")));
  EXPECT_THAT([] { launch_kernel(sync_one_thread, {1, 64}); },
              ThrowsMessage<c10::Error>(HasSubstr("other threads never reach")));
  EXPECT_THAT([] { launch_kernel(sync_one_thread, {1, 1025}); },
              ThrowsMessage<c10::Error>(HasSubstr("invalid launch configuration")));
}

/// Calls `function` with 1 (eager), 2 (captured) and 3 (replayed), and returns the replayed result.
double get_replayed_result(const std::function<at::Tensor(const at::Tensor&, double)>& function) {
  CudaGraphRunner graph_runner;
  at::Tensor result;
  for (const double value : {1, 2, 3})
    result = graph_runner({at::full({}, value)}, [&](const Tensors& inputs) { return function(inputs[0], value); });
  return result.item<double>();
}

TEST(EmulatedGraph, ReplaysWithNewTensorsAndCapturedHostValues) {
  EXPECT_EQ(get_replayed_result([](const at::Tensor& x, double) { return x * x + 1; }), 10);
  EXPECT_EQ(get_replayed_result([](const at::Tensor& x, double host_value) { return x * host_value; }), 6);
  EXPECT_TRUE(std::isnan(
      get_replayed_result([](const at::Tensor& x, double host_value) { return x * at::tensor(host_value); })));
  EXPECT_THAT([] { get_replayed_result([](const at::Tensor& x, double) { return x * x.item(); }); },
              ThrowsMessage<c10::Error>(HasSubstr("synchronises the host with the GPU")));
}

}  // namespace
}  // namespace sed::cuda
