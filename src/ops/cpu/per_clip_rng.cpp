#include "ops/per_clip_rng.h"

#include <ATen/ops/empty.h>

#include "ops/cpu/rows.h"

namespace sed::cpu {

at::Tensor generate_random_bits(const PerClipRng& rng, int64_t value_count) {
  const int64_t clip_count = rng.clip_keys.size(0);
  at::Tensor bits = at::empty({clip_count, value_count}, at::kLong);
  auto* data = bits.data_ptr<int64_t>();
  parallel_for_ranges(clip_count, [&](const WorkRange& range) {
    for (int64_t clip = range.begin; clip < range.end; ++clip) {
      simd_for(value_count, [key = rng.get_clip_key(clip), out = data + clip * value_count](int64_t i) {
        out[i] = key.generate_bits(static_cast<uint32_t>(i));
      });
    }
  });
  return bits;
}

}  // namespace sed::cpu
