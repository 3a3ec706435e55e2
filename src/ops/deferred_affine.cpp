#include "ops/deferred_affine.h"

#include "ops/autograd_function.h"
#include "ops/cpu/deferred_affine_rows.h"
#include "ops/dispatch.h"

namespace sed {

at::Tensor run_materialize_passes(const DeferredAffine& input, const at::Tensor& residual,
                                  const MaterializePasses& passes) {
  if (residual.defined() && input.activation == Activation::kSilu)
    return reference::materialize_activation(input, residual);
  const at::Tensor dense_residual = cpu::to_channels_last(residual);
  const bool applies_relu = dense_residual.defined() && input.activation == Activation::kRelu;
  const DeferredAffine x =
      cpu::with_channels_last_values(applies_relu ? input.with_activation(Activation::kNone) : input);
  const at::Tensor y = passes.forward(x, dense_residual, applies_relu);
  const auto backward = [passes, activation = x.activation](const at::Tensor& gradient, const Tensors& saved) {
    const DeferredAffine saved_x{saved[0], saved[1], saved[2], activation};
    const at::Tensor& relu_output = saved[3];
    const at::Tensor dy = cpu::to_channels_last(gradient);
    const bool needs_residual_gradient = saved_x.scale.defined() && relu_output.defined();
    const at::Tensor dresidual =
        needs_residual_gradient ? cpu::ActivationShape::from_tensor(dy).allocate_tensor(dy.options()) : at::Tensor();
    Tensors gradients = passes.backward(dy, saved_x, relu_output, dresidual);
    const at::Tensor& aliased_dresidual = relu_output.defined() ? gradients.front() : dy;
    gradients.push_back(needs_residual_gradient ? dresidual : aliased_dresidual);
    return gradients;
  };
  return attach_backward(y, {x.values, x.scale, x.shift, dense_residual},
                         {x.values, x.scale, x.shift, applies_relu ? y : at::Tensor()}, backward);
}

at::Tensor materialize_activation(const DeferredAffine& x, const at::Tensor& residual) {
  return select_kernel(x.values, reference::materialize_activation, cpu::materialize_activation,
                       cuda::materialize_activation)(x, residual);
}

DeferredAffine prepare_shared_input(const DeferredAffine& x) {
  return select_backend(x.values) == OpBackend::kCuda ? DeferredAffine{materialize_activation(x)} : x;
}

}  // namespace sed
