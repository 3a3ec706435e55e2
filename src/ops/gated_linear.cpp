#include "ops/gated_linear.h"

#include "ops/autograd_function.h"
#include "ops/cpu/rows.h"
#include "ops/dispatch.h"

namespace sed {

at::Tensor attach_gated_linear_backward(
    const at::Tensor& y, const DeferredAffine& x, const ConvolutionFilter& linear,
    std::function<Tensors(const at::Tensor&, const DeferredAffine&, const ConvolutionFilter&)> backward) {
  const Tensors inputs = {x.values, x.scale, x.shift, linear.weight, linear.bias};
  return attach_backward(
      y, inputs, inputs,
      [backward = std::move(backward), activation = x.activation](const at::Tensor& gradient, const Tensors& saved) {
        return backward(cpu::to_channels_last(gradient), {saved[0], saved[1], saved[2], activation},
                        {saved[3], saved[4]});
      });
}

at::Tensor gated_linear(const DeferredAffine& x, const ConvolutionFilter& linear,
                        const DropoutPoolOptions& pool_options) {
  return select_kernel(x.values, reference::gated_linear, cpu::gated_linear, cuda::gated_linear)(x, linear,
                                                                                                 pool_options);
}

}  // namespace sed
