#include "ops/cuda/deferred_affine_packs.h"

namespace sed::cuda {
namespace {

template <class T>
__global__ void __launch_bounds__(kBlockSize)
    materialize_forward_kernel(LaunchGeometry geometry, DeferredAffineSpans<T> spans, Span<const T> residual,
                               float lower_bound, Span<T> y) {
  const DeferredAffineReader<T> x(spans);
  geometry.for_each_pixel([&](int pixel) {
    const int64_t index = geometry.get_element_index(pixel);
    const ChannelPack residual_pack = residual ? load_pack(residual, index) : ChannelPack();
    const ChannelPack values = x.load_output(index);
    store_pack(y, index,
               make_pack([&](int i) { return cpu::apply_lower_bound(lower_bound, values[i] + residual_pack[i]); }));
  });
}

template <class T>
__global__ void __launch_bounds__(kBlockSize)
    materialize_backward_kernel(LaunchGeometry geometry, DeferredAffineSpans<T> spans, Span<const T> relu_output,
                                Span<const T> dy, Span<T> dx, Span<T> dresidual, Span<float> partials) {
  DeferredAffineReader<T> x(spans);
  geometry.for_each_pixel([&](int pixel) {
    const int64_t index = geometry.get_element_index(pixel);
    const ChannelPack input = x.load_input(index);
    ChannelPack gradient = load_pack(dy, index);
    if (relu_output) {
      const ChannelPack y = load_pack(relu_output, index);
      for_each_in_pack([&](int i) { gradient[i] *= cpu::compute_activation_derivative<Activation::kRelu>(y[i]); });
    }
    if (dresidual) store_pack(dresidual, index, gradient);
    store_pack(dx, index, x.backpropagate(input, gradient));
  });
  x.store_partials(partials);
}

at::Tensor run_forward(const DeferredAffine& x, const at::Tensor& residual, bool has_relu_after_residual) {
  const LaunchGeometry geometry = LaunchGeometry::from_tensor(x.values);
  at::Tensor y = ActivationShape::from_tensor(x.values).allocate_tensor(x.values.options());
  dispatch_dtype(y, [&]<class T>() {
    launch_kernel(materialize_forward_kernel<T>, geometry.get_launch_config(), geometry, x, residual,
                  has_relu_after_residual ? 0 : -HUGE_VALF, y);
  });
  return y;
}

Tensors run_backward(const at::Tensor& dy, const DeferredAffine& x, const at::Tensor& relu_output,
                     const at::Tensor& dresidual) {
  const LaunchGeometry geometry = LaunchGeometry::from_tensor(x.values);
  const DeferredAffineGradients dx(x, geometry);
  dispatch_dtype(dy, [&]<class T>() {
    launch_kernel(materialize_backward_kernel<T>, geometry.get_launch_config(), geometry, x, relu_output, dy, dx.values,
                  dresidual, dx.partials);
  });
  return dx.reduce_partials();
}

bool is_supported(const DeferredAffine& x, const at::Tensor& residual) {
  return LaunchGeometry::from_tensor(x.values).is_supported() &&
         (!residual.defined() || x.activation != Activation::kSilu);
}

}  // namespace

at::Tensor materialize_activation(const DeferredAffine& input, const at::Tensor& residual) {
  if (!input.scale.defined() && input.activation == Activation::kNone && !residual.defined()) return input.values;
  if (!is_supported(input, residual)) {
    record_fallback("batch norm activation", input.values.size(1));
    return reference::materialize_activation(input, residual);
  }
  return run_materialize_passes(input, residual, {run_forward, run_backward});
}

}  // namespace sed::cuda
