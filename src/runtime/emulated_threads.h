#pragma once

#include <cstdint>
#include <functional>

// Emulates on the CPU the subset of CUDA C++ that the kernels use. A block's threads are fibers, scheduled round-robin;
// each runs until its next barrier. NOLINTBEGIN(*-reserved-identifier, *-identifier-naming): the names are CUDA's
#define __global__
#define __device__
#define __host__
#define __shared__ static thread_local
#define __launch_bounds__(...)

namespace sed::cuda {

struct dim3 {
  constexpr dim3(unsigned x = 1, unsigned y = 1) noexcept : x(x), y(y) {}  // NOLINT(*-explicit-*)

  unsigned x, y;
};

inline thread_local dim3 threadIdx, blockIdx, blockDim, gridDim;

void __syncthreads();
float __shfl_xor_sync(unsigned member_mask, float value, int lane_mask);
// NOLINTEND(*-reserved-identifier, *-identifier-naming)

/// Runs `kernel` once for each thread of each block. Odd blocks schedule their threads in reverse order, to expose a
/// missing barrier. Throws on a deadlock.
void emulate_threads(dim3 grid, dim3 block, const std::function<void()>& kernel);

}  // namespace sed::cuda
