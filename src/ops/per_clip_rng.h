#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "base/random.h"
#include "ops/scalar_math.h"

namespace sed {

/// Counter-based RNG: returns 32 random bits for element `index` under the 64-bit key (`low`, `high`). It uses only two
/// multiplications, so it vectorises well. `Bits` is uint32_t or an int64 tensor, in which no product overflows.
template <class Bits>
SED_HOST_DEVICE Bits hash_counter(const Bits& index, const Bits& low, const Bits& high) {
  const auto truncate_to_32_bits = [](const Bits& x) -> Bits { return x & 0xffffffffLL; };
  const auto xor_shift = [](const Bits& x, int64_t shift) -> Bits {
    if constexpr (std::is_integral_v<Bits>) {
      return x ^ (x >> shift);
    } else {
      return x ^ x.bitwise_right_shift(shift);
    }
  };
  const Bits first_round = truncate_to_32_bits(xor_shift(truncate_to_32_bits(index + low), 16) * 0x21f0aaad) ^ high;
  return xor_shift(truncate_to_32_bits(xor_shift(first_round, 15) * 0x735a2d97), 15);
}

/// The RNG key of one clip in one layer.
struct ClipRngKey {
  SED_HOST_DEVICE ClipRngKey(int64_t clip_key, uint64_t layer_key)
      : low(static_cast<uint32_t>(clip_key ^ layer_key)), high(static_cast<uint32_t>((clip_key ^ layer_key) >> 32)) {}

  [[nodiscard]] SED_HOST_DEVICE uint32_t generate_bits(uint32_t index) const { return hash_counter(index, low, high); }

  uint32_t low, high;
};

/// The random numbers of one layer in one step. Each depends only on its clip's index in the global batch and on its
/// element index in that clip, so it is independent of the rank that holds the clip.
struct PerClipRng {
  at::Tensor clip_keys;  // int64 [local clips], on the device so that a CUDA graph reads new keys at each step
  RngKey layer_key{0};

  /// Derives the keys of `clip_count` clips, starting at index `first_clip` of the global batch.
  static PerClipRng from_step_key(RngKey step_key, int64_t first_clip, int64_t clip_count,
                                  at::Device device = at::kCPU);

  /// Requires `clip_keys` to be on the CPU.
  [[nodiscard]] ClipRngKey get_clip_key(int64_t clip_index) const {
    return {clip_keys.data_ptr<int64_t>()[clip_index], layer_key.bits()};
  }

  /// Returns 32 random bits for each element of `x`, as int64. A 4-D tensor's elements are indexed in channels-last
  /// order.
  [[nodiscard]] at::Tensor random_bits_like(const at::Tensor& x) const;

  /// Returns standard normal samples with the shape and dtype of `x`.
  [[nodiscard]] at::Tensor random_normal_like(const at::Tensor& x) const;
};

namespace reference {
/// Returns int64 [clips, value_count]: the first `value_count` 32-bit random numbers of each clip.
at::Tensor generate_random_bits(const PerClipRng& rng, int64_t value_count);
}  // namespace reference

namespace cpu {
at::Tensor generate_random_bits(const PerClipRng& rng, int64_t value_count);
}

namespace cuda {
at::Tensor generate_random_bits(const PerClipRng& rng, int64_t value_count);
}  // namespace cuda

}  // namespace sed
