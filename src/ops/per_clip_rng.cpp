#include "ops/per_clip_rng.h"

#include <ATen/ops/tensor.h>

#include <numbers>

#include "ops/dispatch.h"
#include "runtime/streams.h"

namespace sed {

PerClipRng PerClipRng::from_step_key(RngKey step_key, int64_t first_clip, int64_t clip_count, at::Device device) {
  std::vector<int64_t> keys(clip_count);
  for (int64_t i = 0; i < clip_count; ++i) keys[i] = static_cast<int64_t>((step_key / (first_clip + i)).bits());
  return {copy_to_device(at::tensor(keys, at::kLong), device)};
}

at::Tensor PerClipRng::random_bits_like(const at::Tensor& x) const {
  const at::Tensor bits = select_kernel(x, reference::generate_random_bits, cpu::generate_random_bits,
                                        cuda::generate_random_bits)(*this, x.numel() / x.size(0));
  if (x.dim() != 4) return bits.view(x.sizes());
  return bits.view({x.size(0), x.size(2), x.size(3), x.size(1)}).permute({0, 3, 1, 2});
}

// The top 23 bits give a uniform value strictly inside (-1, 1) even in fp32, so erfinv is finite.
at::Tensor PerClipRng::random_normal_like(const at::Tensor& x) const {
  const at::Tensor uniform =
      random_bits_like(x).bitwise_right_shift_(9).to(x.scalar_type()).add_(0.5).mul_(0x1p-22).sub_(1);
  return uniform.erfinv_().mul_(std::numbers::sqrt2);
}

}  // namespace sed
