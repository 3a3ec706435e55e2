#include "ops/cbam.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/stack.h>

namespace sed::reference {

at::Tensor apply_cbam(const at::Tensor& x, const CbamAttention& attention, const DropoutPoolOptions& pool_options) {
  const at::Tensor channel_weights = attention.channel_attention(at::stack({x.mean({2, 3}), x.amax({2, 3})}));
  const at::Tensor weighted = x * channel_weights.type_as(x).unsqueeze(2).unsqueeze(3);
  const at::Tensor spatial_weights = attention.spatial_attention(at::stack({weighted.mean(1), weighted.amax(1)}, 1));
  return reference::dropout_pool(weighted * spatial_weights.type_as(x), pool_options);
}

}  // namespace sed::reference
