#include "ops/dropout.h"

#include <ATen/TensorOperators.h>

#include "ops/dispatch.h"

namespace sed {

at::Tensor dropout(const at::Tensor& x, const DropoutOptions& options) {
  if (options.rate == 0) return x;
  return x * options.rng.random_bits_like(x).ge(int64_t{options.get_keep_threshold()}) / (1 - options.rate);
}

at::Tensor dropout_pool(const at::Tensor& x, const DropoutPoolOptions& pool_options) {
  return select_kernel(x, reference::dropout_pool, cpu::dropout_pool, cuda::dropout_pool)(x, pool_options);
}

}  // namespace sed
