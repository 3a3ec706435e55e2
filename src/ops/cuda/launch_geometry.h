#pragma once

#include <ATen/ops/empty.h>

#include <algorithm>
#include <bit>

#include "ops/cpu/rows.h"
#include "ops/dispatch.h"
#include "runtime/kernel_launch.h"

// The thread layout of kernels over a channels-last activation. A pixel is one (frame, bin) position. blockIdx.y is the
// clip. threadIdx.x selects a pack of eight channels, and threadIdx.y the first pixel of a grid-stride loop. Reductions
// use no atomics, so results are bitwise deterministic.
namespace sed::cuda {

using cpu::ActivationShape;
using cpu::to_channels_last;

inline constexpr int kPackSize = 8;  // 16 bytes of bf16
inline constexpr int kBlockSize = 256;

/// Eight consecutive channels of one pixel, in registers.
struct ChannelPack {
  float values[kPackSize] = {};  // NOLINT(*-avoid-c-arrays)

  __device__ float& operator[](int i) { return values[i]; }
  __device__ float operator[](int i) const { return values[i]; }
};

template <class Visitor>
__device__ void for_each_in_pack(const Visitor& visit) {
  SED_UNROLL
  for (int i = 0; i < kPackSize; ++i) visit(i);
}

template <class Generator>
__device__ ChannelPack make_pack(const Generator& generate) {
  ChannelPack pack;
  for_each_in_pack([&](int i) { pack[i] = generate(i); });
  return pack;
}

/// The memory layout of a pack, aligned for 16-byte vector loads and stores.
template <class T>
struct alignas(16) [[gnu::may_alias]] PackStorage {
  T values[kPackSize];  // NOLINT(*-avoid-c-arrays)
};

template <class T>
__device__ ChannelPack load_pack(const Span<const T>& x, int64_t index) {
  const PackStorage<T> storage = x.template reinterpret_at<const PackStorage<T>>(index);
  return make_pack([&](int i) { return static_cast<float>(storage.values[i]); });
}

template <class T>
__device__ void store_pack(const Span<T>& x, int64_t index, const ChannelPack& pack) {
  PackStorage<T> storage;
  for_each_in_pack([&](int i) { storage.values[i] = pack[i]; });
  x.template reinterpret_at<PackStorage<T>>(index) = storage;
}

/// Calls `body.operator()<T>()`, where T is the element type of `x`: BFloat16 or float.
template <class Body>
void dispatch_dtype(const at::Tensor& x, const Body& body) {
  x.scalar_type() == at::kBFloat16 ? body.template operator()<c10::BFloat16>() : body.template operator()<float>();
}

/// The shape of an activation, and its mapping to blocks and threads.
struct LaunchGeometry {
  int clip_count, pixel_count, channel_count;

  static LaunchGeometry from_shape(const ActivationShape& shape) {
    return {static_cast<int>(shape.clip_count), static_cast<int>(shape.frame_count * shape.bin_count),
            static_cast<int>(shape.channel_count)};
  }
  static LaunchGeometry from_tensor(const at::Tensor& x) { return from_shape(ActivationShape::from_tensor(x)); }

  [[nodiscard]] bool is_supported() const {
    return channel_count % kPackSize == 0 && channel_count <= kPackSize * kBlockSize;
  }

  /// Whether the geometry is supported and all threads of a pixel are in one warp, as `reduce_over_channels` requires.
  [[nodiscard]] bool supports_channel_reduction() const {
    return is_supported() && channel_count <= 32 * kPackSize &&
           std::has_single_bit(static_cast<unsigned>(channel_count));
  }

  /// Uses enough blocks to fill a large GPU, with several pixels for each thread. The result is independent of the GPU,
  /// and so is the order of summation.
  [[nodiscard]] LaunchConfig get_launch_config() const {
    constexpr int64_t kTargetBlockCount = 1024;
    constexpr int64_t kMinPixelsPerThread = 4;
    const int64_t pack_count = channel_count / kPackSize;
    const int64_t blocks_per_clip = std::min(cpu::ceil_div(pixel_count, kBlockSize / pack_count * kMinPixelsPerThread),
                                             cpu::ceil_div(kTargetBlockCount, clip_count));
    return {dim3(blocks_per_clip, clip_count), dim3(pack_count, kBlockSize / pack_count)};
  }

  /// Allocates the output of `reduce_over_pixels`: [clips, blocks per clip, reduction_count, channels].
  [[nodiscard]] at::Tensor make_partials(int64_t reduction_count, const at::TensorOptions& options) const {
    return at::empty({clip_count, get_launch_config().grid.x, reduction_count, channel_count}, options);
  }

  /// The index of this thread's first channel at `pixel` in the activation, [clips, pixels, channels].
  [[nodiscard]] __device__ int64_t get_element_index(int pixel) const {
    return get_pixel_index(pixel) * channel_count + get_first_channel();
  }

  /// The index of `pixel` of this block's clip in a [clips, pixels] tensor.
  [[nodiscard]] __device__ int64_t get_pixel_index(int pixel) const {
    return int64_t{blockIdx.y} * pixel_count + pixel;
  }

  /// The index of this thread's first channel in a [clips, channels] tensor.
  [[nodiscard]] __device__ int64_t get_clip_channel_index() const {
    return int64_t{blockIdx.y} * channel_count + get_first_channel();
  }

  __device__ static int get_first_channel() { return static_cast<int>(threadIdx.x) * kPackSize; }
  __device__ static int get_first_pixel() { return static_cast<int>(blockIdx.x * blockDim.y + threadIdx.y); }
  __device__ static int get_pixel_stride() { return static_cast<int>(gridDim.x * blockDim.y); }

  template <class Visitor>
  __device__ void for_each_pixel(const Visitor& visit) const {
    for (int pixel = get_first_pixel(); pixel < pixel_count; pixel += get_pixel_stride()) visit(pixel);
  }
};

struct SumOp {
  __device__ float operator()(float a, float b) const { return a + b; }
};

struct MaxOp {
  __device__ float operator()(float a, float b) const { return a > b ? a : b; }
};

__device__ inline int get_thread_index() { return static_cast<int>(threadIdx.y * blockDim.x + threadIdx.x); }

/// The mask of the lanes of this thread's warp that process the same pixel as this thread.
__device__ inline unsigned get_pixel_warp_mask() {
  return 0xffffffffU >> (32 - blockDim.x) << (threadIdx.y * blockDim.x % 32);
}

/// Reduces over all channels of this thread's pixel. Every thread of that pixel receives the result.
template <class ReduceOp>
__device__ float reduce_over_channels(const ChannelPack& pack, const ReduceOp& reduce_op) {
  float result = pack[0];
  for_each_in_pack([&](int i) { result = i > 0 ? reduce_op(result, pack[i]) : result; });
  const auto lane_count = static_cast<int>(blockDim.x);
  for (int lane_mask = 1; lane_mask < lane_count; lane_mask *= 2)
    result = reduce_op(result, __shfl_xor_sync(get_pixel_warp_mask(), result, lane_mask));
  return result;
}

/// Reduces `pack` over the block's threads for each channel, and stores the result in `partials` at [clip, block,
/// reduction_index, channel]. Every thread of the block must call this function.
template <class Output, class ReduceOp = SumOp>
__device__ void reduce_over_pixels(const ChannelPack& pack, const Span<Output>& partials, int reduction_index,
                                   int reduction_count, const ReduceOp& reduce_op = {}) {
  __shared__ float shared_values[kBlockSize * kPackSize];  // NOLINT(*-avoid-c-arrays): [threadIdx.y, channel]
  __syncthreads();
  for_each_in_pack([&](int i) { shared_values[get_thread_index() * kPackSize + i] = pack[i]; });
  __syncthreads();
  const auto channel_count = static_cast<int>(blockDim.x * kPackSize);
  const auto row_count = static_cast<int>(blockDim.y);
  const int64_t offset =
      ((int64_t{blockIdx.y} * gridDim.x + blockIdx.x) * reduction_count + reduction_index) * channel_count;
  for (int channel = get_thread_index(); channel < channel_count; channel += channel_count / kPackSize * row_count) {
    float result = shared_values[channel];
    for (int row = 1; row < row_count; ++row) result = reduce_op(result, shared_values[row * channel_count + channel]);
    partials[offset + channel] = result;
  }
}

}  // namespace sed::cuda
