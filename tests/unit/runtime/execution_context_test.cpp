#include "runtime/execution_context.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <atomic>
#include <future>

#include "ops/autograd_function.h"
#include "ops/deferred_affine.h"
#include "ops/dispatch.h"
#include "support/gpu.h"
#include "training/lockstep.h"

namespace sed {
namespace {

/// Returns the number of threads among which `at::parallel_for` divides a long range.
int count_parallel_for_threads() {
  std::atomic<int> chunk_count = 0;
  at::parallel_for(0, 1 << 20, 1, [&](int64_t, int64_t) { ++chunk_count; });
  return chunk_count;
}

// On a new thread, because LibTorch overwrites a thread's count at its first parallel region.
TEST(ThreadCountGuard, AppliesOnlyToCallingThreadAndScope) {
  const auto count_on_new_thread = [] { return std::async(std::launch::async, count_parallel_for_threads).get(); };
  const int default_count = count_on_new_thread();
  std::async(std::launch::async, [&] {
    {
      const ThreadCountGuard guard(default_count + 2);
      EXPECT_EQ(count_parallel_for_threads(), default_count + 2);
      EXPECT_EQ(count_on_new_thread(), default_count);
    }
    EXPECT_EQ(count_parallel_for_threads(), default_count);
  }).get();
}

TEST(DispatchGuard, BackwardOnAnotherThreadUsesOptionsOfForward) {
  const at::Tensor x = at::ones({1}).requires_grad_();
  OpBackend backward_backend = OpBackend::kReference;
  at::Tensor y;
  {
    const DispatchGuard guard({.emulates_gpu = true, .uses_cuda_kernels = true});
    y = attach_backward(at::ones({1}), {x}, {}, [&](const at::Tensor& gradient, const Tensors&) {
      backward_backend = select_backend(gradient);
      return Tensors{gradient};
    });
  }
  EXPECT_EQ(select_backend(x), OpBackend::kCpu);
  std::async(std::launch::async, [&] { y.backward(); }).get();
  EXPECT_EQ(backward_backend, OpBackend::kCuda);
}

TEST(DispatchGuard, InterleavedTeacherAndStudentKeepTheirOptions) {
  std::vector<bool> emulates_gpu;
  const auto run_forward = [&](const AllReducer& all_reduce) {
    const DispatchGuard guard({.emulates_gpu = true});
    all_reduce(at::ones({1}));
    emulates_gpu.push_back(get_dispatch_options().emulates_gpu);
  };
  run_in_lockstep([](at::TensorList) {}, at::kCPU, StreamRole::kMain, run_forward, run_forward);
  EXPECT_THAT(emulates_gpu, ElementsAre(true, true));
  EXPECT_FALSE(get_dispatch_options().emulates_gpu);
}

TEST(FallbackLog, RecordsGpuSiluWithResidual) {
  SKIP_WITHOUT_ANY_GPU();
  ExecutionContext context = make_gpu_context({.cuda_kernels = true});
  context.dispatch_options.fallback_log = std::make_shared<FallbackLog>();
  const ExecutionGuard execution_guard(context);
  const at::Tensor x = at::ones({1, 8, 2, 2}, context.device);
  std::ignore = materialize_activation({x, {}, {}, Activation::kRelu}, x);
  EXPECT_THAT(context.dispatch_options.fallback_log->take_entries(), testing::IsEmpty());
  std::ignore = materialize_activation({x, {}, {}, Activation::kSilu}, x);
  EXPECT_THAT(context.dispatch_options.fallback_log->take_entries(), ElementsAre("batch norm activation (8 channels)"));
}

}  // namespace
}  // namespace sed
