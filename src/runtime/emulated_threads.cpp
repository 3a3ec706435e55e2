#include "runtime/emulated_threads.h"

#include <c10/util/Exception.h>

#include <array>
#include <bit>
#include <deque>

#include "base/fiber.h"

namespace sed::cuda {
namespace {

constexpr unsigned kWarpSize = 32;
constexpr unsigned kMaxBlockSize = 1024;

unsigned get_thread_index() { return threadIdx.y * blockDim.x + threadIdx.x; }

class EmulatedBlock {
 public:
  EmulatedBlock(unsigned thread_count, const std::function<void()>& kernel) {
    for (unsigned thread = 0; thread < thread_count; ++thread) {
      fibers_.emplace_back(
          [this, &kernel, thread] {
            for (; !is_stopping_; fibers_[thread].suspend()) {  // once for each block of the grid
              kernel();
              is_done_.at(thread) = true;
              ++progress_count_;
            }
          },
          size_t{64} << 10);
    }
  }

  void run_kernel(bool is_reversed) {
    is_done_.fill(false);
    for (size_t running_count = fibers_.size(); running_count > 0;) {
      const int64_t previous_progress_count = progress_count_;
      for (size_t schedule_index = 0; schedule_index < fibers_.size(); ++schedule_index) {
        const auto thread = static_cast<unsigned>(is_reversed ? fibers_.size() - 1 - schedule_index : schedule_index);
        if (is_done_.at(thread)) continue;
        threadIdx = {thread % blockDim.x, thread / blockDim.x};
        fibers_[thread].resume();
        if (is_done_.at(thread)) --running_count;
      }
      TORCH_CHECK(progress_count_ > previous_progress_count, "deadlock in block (", blockIdx.x, ", ", blockIdx.y,
                  "): threads wait at a barrier or shuffle that other threads never reach");
    }
  }

  /// Lets every fiber return, which is faster than unwinding its stack.
  void stop_fibers() {
    is_stopping_ = true;
    for (Fiber& fiber : fibers_) fiber.resume();
  }

  void synchronise_threads() { wait_at_barrier(block_barrier_, fibers_.size()); }

  float shuffle_xor(unsigned member_mask, float value, int lane_mask) {
    const unsigned thread = get_thread_index();
    const unsigned source_thread = thread ^ static_cast<unsigned>(lane_mask);
    TORCH_CHECK((member_mask >> thread % kWarpSize & member_mask >> source_thread % kWarpSize & 1U) != 0,
                "__shfl_xor_sync: lane ", thread % kWarpSize, " or its source lane ", source_thread % kWarpSize,
                " is outside member_mask ", member_mask);
    Barrier& barrier = warp_barriers_.at(thread / kWarpSize * kWarpSize + std::countr_zero(member_mask));
    auto& buffer = shuffle_buffers_.at(barrier.generation % 2);  // double-buffered: a thread may be one shuffle ahead
    buffer.at(thread) = value;
    wait_at_barrier(barrier, std::popcount(member_mask));
    return buffer.at(source_thread);
  }

 private:
  struct Barrier {
    size_t arrival_count = 0;
    size_t generation = 0;
  };

  void wait_at_barrier(Barrier& barrier, size_t participant_count) {
    const size_t generation = barrier.generation;
    ++progress_count_;
    if (++barrier.arrival_count == participant_count) barrier = {0, generation + 1};
    // The last thread to arrive also yields; otherwise it would always be the first to continue.
    Fiber& fiber = fibers_[get_thread_index()];
    fiber.suspend();
    while (barrier.generation == generation) fiber.suspend();
  }

  bool is_stopping_ = false;
  int64_t progress_count_ = 0;  // barrier arrivals and thread exits, for deadlock detection
  Barrier block_barrier_;
  std::array<Barrier, kMaxBlockSize> warp_barriers_{};  // indexed by the first participating thread
  std::array<std::array<float, kMaxBlockSize>, 2> shuffle_buffers_{};
  std::array<bool, kMaxBlockSize> is_done_{};
  std::deque<Fiber> fibers_;
};

thread_local EmulatedBlock* current_block = nullptr;

}  // namespace

void __syncthreads() { current_block->synchronise_threads(); }

float __shfl_xor_sync(unsigned member_mask, float value, int lane_mask) {
  return current_block->shuffle_xor(member_mask, value, lane_mask);
}

void emulate_threads(dim3 grid, dim3 block, const std::function<void()>& kernel) {
  const unsigned thread_count = block.x * block.y;
  TORCH_CHECK(thread_count > 0 && thread_count <= kMaxBlockSize && grid.x > 0 && grid.y > 0 && grid.y <= UINT16_MAX,
              "invalid launch configuration: grid (", grid.x, ", ", grid.y, "), block (", block.x, ", ", block.y,
              "). Expected 1 to 1024 threads per block, grid.x >= 1, and grid.y from 1 to 65535");
  gridDim = grid;
  blockDim = block;
  EmulatedBlock emulated_block(thread_count, kernel);
  current_block = &emulated_block;
  for (unsigned index = 0; index < grid.x * grid.y; ++index) {
    blockIdx = {index % grid.x, index / grid.x};
    emulated_block.run_kernel(index % 2 == 1);
  }
  emulated_block.stop_fibers();
  current_block = nullptr;
}

}  // namespace sed::cuda
