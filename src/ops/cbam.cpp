#include "ops/cbam.h"

#include <ATen/TensorOperators.h>

#include "ops/autograd_function.h"
#include "ops/cbam_passes.h"
#include "ops/dispatch.h"

namespace sed {

at::Tensor run_cbam_passes(const std::shared_ptr<CbamPasses>& passes, const at::Tensor& input,
                           const CbamAttention& attention, const DropoutPoolOptions& pool_options) {
  const at::Tensor x = cpu::to_channels_last(input);
  passes->x = x.detach();
  passes->pool_options = pool_options;

  const at::Tensor channel_descriptor =
      attach_backward(passes->pool_over_pixels(), {x}, {}, [passes](const at::Tensor& dpooled, const Tensors&) {
        const at::Tensor dx =
            passes->compute_input_gradient((dpooled[0] / (passes->x.size(2) * passes->x.size(3))).contiguous(),
                                           (dpooled[1] / passes->tie_counts).contiguous());
        passes->x = passes->dy = at::Tensor();  // free them now: the graph outlives its backward pass
        return Tensors{dx};
      });
  const at::Tensor channel_weights = attention.channel_attention(channel_descriptor);
  passes->channel_maxima = channel_descriptor.detach()[1];
  passes->channel_weights = channel_weights.detach().contiguous();

  const at::Tensor spatial_descriptor = attach_backward(
      passes->pool_over_channels(), {channel_weights}, {}, [passes](const at::Tensor& dpooled, const Tensors&) {
        passes->spatial_gradients = dpooled.new_empty({dpooled.size(0), dpooled.size(2), dpooled.size(3), 2});
        return Tensors{passes->pool_over_channels_backward(cpu::to_channels_last(dpooled))};
      });
  const at::Tensor spatial_weights = attention.spatial_attention(spatial_descriptor);
  passes->spatial_descriptor = spatial_descriptor.detach();
  passes->spatial_weights = spatial_weights.detach().contiguous();

  return attach_backward(passes->apply_weights(), {channel_weights, spatial_weights}, {},
                         [passes](const at::Tensor& dy, const Tensors&) {
                           passes->dy = cpu::to_channels_last(dy);
                           return passes->apply_weights_backward();
                         });
}

at::Tensor apply_cbam(const at::Tensor& x, const CbamAttention& attention, const DropoutPoolOptions& pool_options) {
  return select_kernel(x, reference::apply_cbam, cpu::apply_cbam, cuda::apply_cbam)(x, attention, pool_options);
}

}  // namespace sed
