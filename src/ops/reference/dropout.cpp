#include "ops/dropout.h"

#include <ATen/ops/avg_pool2d.h>

namespace sed::reference {

at::Tensor dropout_pool(const at::Tensor& x, const DropoutPoolOptions& pool_options) {
  return at::avg_pool2d(dropout(x, pool_options.dropout), {pool_options.window_frames, pool_options.window_bins});
}

}  // namespace sed::reference
