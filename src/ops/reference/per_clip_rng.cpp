#include "ops/per_clip_rng.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>

namespace sed::reference {

at::Tensor generate_random_bits(const PerClipRng& rng, int64_t value_count) {
  const at::Tensor keys = (rng.clip_keys ^ static_cast<int64_t>(rng.layer_key.bits())).unsqueeze(1);
  return hash_counter<at::Tensor>(at::arange(value_count, keys.options()), keys & int64_t{UINT32_MAX},
                                  keys.bitwise_right_shift(32) & int64_t{UINT32_MAX});
}

}  // namespace sed::reference
