#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <memory>
#include <vector>

#include "ops/cpu/simd.h"

// The fused CPU operators process an activation row by row: a row is converted to floats in cache, transformed, and
// written once.
namespace sed::cpu {

/// The shape of a channels-last activation, which has one row of bins × channels for each frame of each clip.
struct ActivationShape {
  int64_t clip_count, channel_count, frame_count, bin_count;

  static ActivationShape from_tensor(const at::Tensor& x) { return {x.size(0), x.size(1), x.size(2), x.size(3)}; }

  [[nodiscard]] int64_t row_count() const { return clip_count * frame_count; }
  [[nodiscard]] int64_t row_size() const { return bin_count * channel_count; }
  [[nodiscard]] at::Tensor allocate_tensor(const at::TensorOptions& options) const;
};

inline at::Tensor to_channels_last(const at::Tensor& x) {
  return x.defined() ? x.contiguous(at::MemoryFormat::ChannelsLast) : x;
}

inline float* get_float_data(const at::Tensor& x) { return x.data_ptr<float>(); }

/// Returns `x` detached and contiguous, with its last axis zero-padded to a multiple of kMaxLaneCount.
at::Tensor pad_to_vector_width(const at::Tensor& x);

/// Calls `body` with the data pointer of `x`, typed as float* or c10::BFloat16*.
template <class Body>
void with_typed_data(const at::Tensor& x, const Body& body) {
  if (x.scalar_type() == at::kBFloat16) {
    body(static_cast<c10::BFloat16*>(x.data_ptr()));
  } else {
    body(static_cast<float*>(x.data_ptr()));
  }
}

/// Converts `value_count` elements of the dense tensor `x` to floats. `offset` is in the tensor's memory order.
void read_values(const at::Tensor& x, int64_t offset, int64_t value_count, float* out);

/// Stores `value_count` floats in the dense tensor `x`, converted to its dtype, starting at element `offset`.
void write_values(const at::Tensor& x, int64_t offset, int64_t value_count, const float* values);

/// A zero-initialised float buffer, aligned to a cache line.
class ScratchBuffer {
 public:
  explicit ScratchBuffer(int64_t value_count = 0);

  // NOLINTNEXTLINE(*-explicit-*): converts implicitly so that it can be passed as a float pointer
  operator float*() const { return values_.get(); }

 private:
  std::unique_ptr<float, void (*)(void*)> values_;
};

/// One worker's range of items. The partition, and therefore every rounding, depends only on the worker count.
struct WorkRange {
  int worker_index;
  int64_t begin, end;
};

/// Returns LibTorch's intra-op thread count, or 1 inside a parallel region.
int get_worker_count();

/// Splits [0, item_count) into one range for each worker, and calls `work` on the non-empty ranges in parallel.
void parallel_for_ranges(int64_t item_count, const std::function<void(const WorkRange&)>& work,
                         int64_t max_worker_count = INT64_MAX);

/// Returns the `period` for `simd_for`: an element count that is a multiple of both `channel_count` and kMaxLaneCount.
int64_t get_channel_period(int64_t channel_count);

/// Returns per-channel `coefficients` as floats, repeated to the length that `get_channel_period` gives.
at::Tensor repeat_to_period(const at::Tensor& coefficients);

/// Accumulates two sums for each channel. Each worker adds in fp32 and periodically flushes into fp64, which bounds the
/// rounding error.
class ChannelSumAccumulator {
 public:
  explicit ChannelSumAccumulator(int64_t channel_count);

  /// Returns the buffer to which a worker adds its next row or tile: one period for the first sum, then one for the
  /// second.
  [[nodiscard]] float* get_partial_sums(int worker_index);

  /// Returns both sums over all workers, as double [2, channels].
  [[nodiscard]] at::Tensor compute_total();

 private:
  struct alignas(64) WorkerSums {
    ScratchBuffer float_sums;
    std::vector<double> double_sums;
    int addition_count = 0;
  };

  void flush(WorkerSums& worker_sums) const;

  int64_t channel_count_, period_;
  std::vector<WorkerSums> worker_sums_;
};

}  // namespace sed::cpu
