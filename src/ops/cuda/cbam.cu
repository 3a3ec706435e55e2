#include <ATen/TensorOperators.h>
#include <ATen/ops/stack.h>

#include "ops/cbam_passes.h"
#include "ops/cuda/dropout_pool_epilogue.h"

namespace sed::cuda {
namespace {

/// The tensors that CBAM's passes share, as a kernel argument.
template <class T>
struct CbamArguments {
  CbamArguments(const CbamPasses& passes)  // NOLINT(*-explicit-*): converts implicitly at a kernel launch
      : epilogue(ActivationShape::from_tensor(passes.x), passes.pool_options),
        x(passes.x),
        dy(passes.dy),
        channel_maxima(passes.channel_maxima),
        channel_weights(passes.channel_weights),
        spatial_descriptor(passes.spatial_descriptor),
        spatial_weights(passes.spatial_weights),
        spatial_gradients(passes.spatial_gradients) {}

  [[nodiscard]] __device__ ChannelPack load_input(int pixel) const {
    return load_pack(x, epilogue.input_geometry.get_element_index(pixel));
  }
  [[nodiscard]] __device__ ChannelPack load_channel_values(const Span<const float>& per_channel) const {
    return load_pack(per_channel, epilogue.input_geometry.get_clip_channel_index());
  }

  /// Returns 1 for each channel whose weighted input equals the maximum at `pixel`, and 0 for the others.
  [[nodiscard]] __device__ ChannelPack compute_max_mask(int pixel, const ChannelPack& input,
                                                        const ChannelPack& weights) const {
    const float maximum = spatial_descriptor[2 * epilogue.input_geometry.get_pixel_index(pixel) + 1];
    return make_pack([&](int i) { return input[i] * weights[i] == maximum ? 1.0F : 0.0F; });
  }

  DropoutPoolEpilogue epilogue;
  Span<const T> x, dy;
  Span<const float> channel_maxima, channel_weights, spatial_descriptor, spatial_weights;
  Span<float> spatial_gradients;
};

template <class T>
__global__ void __launch_bounds__(kBlockSize)
    pool_over_pixels_kernel(CbamArguments<T> arguments, Span<float> partials) {
  ChannelPack sum;
  ChannelPack maximum = make_pack([](int) { return -HUGE_VALF; });
  arguments.epilogue.input_geometry.for_each_pixel([&](int pixel) {
    const ChannelPack x = arguments.load_input(pixel);
    for_each_in_pack([&](int i) {
      sum[i] += x[i];
      maximum[i] = MaxOp()(x[i], maximum[i]);
    });
  });
  reduce_over_pixels(sum, partials, 0, 2);
  reduce_over_pixels(maximum, partials, 1, 2, MaxOp());
}

template <class T>
__global__ void __launch_bounds__(kBlockSize)
    pool_over_channels_kernel(CbamArguments<T> arguments, Span<float> pooled) {
  const LaunchGeometry& geometry = arguments.epilogue.input_geometry;
  const ChannelPack weights = arguments.load_channel_values(arguments.channel_weights);
  geometry.for_each_pixel([&](int pixel) {
    const ChannelPack x = arguments.load_input(pixel);
    const ChannelPack weighted = make_pack([&](int i) { return x[i] * weights[i]; });
    const float sum = reduce_over_channels(weighted, SumOp());
    const float maximum = reduce_over_channels(weighted, MaxOp());
    if (threadIdx.x > 0) return;
    pooled[2 * geometry.get_pixel_index(pixel)] = sum / static_cast<float>(geometry.channel_count);
    pooled[2 * geometry.get_pixel_index(pixel) + 1] = maximum;
  });
}

template <class T>
__global__ void __launch_bounds__(kBlockSize) apply_weights_kernel(CbamArguments<T> arguments, Span<T> y) {
  const ChannelPack weights = arguments.load_channel_values(arguments.channel_weights);
  arguments.epilogue.forward(y, [&](int pixel) {
    const ChannelPack x = arguments.load_input(pixel);
    const float spatial_weight = arguments.spatial_weights[arguments.epilogue.input_geometry.get_pixel_index(pixel)];
    return make_pack([&](int i) { return x[i] * weights[i] * spatial_weight; });
  });
}

template <class T>
__global__ void __launch_bounds__(kBlockSize)
    apply_weights_backward_kernel(CbamArguments<T> arguments, Span<float> dspatial_weights, Span<float> partials) {
  const LaunchGeometry& geometry = arguments.epilogue.input_geometry;
  const ChannelPack weights = arguments.load_channel_values(arguments.channel_weights);
  const ChannelPack maxima = arguments.load_channel_values(arguments.channel_maxima);
  ChannelPack dweights;
  ChannelPack tie_counts;
  geometry.for_each_pixel([&](int pixel) {
    const ChannelPack x = arguments.load_input(pixel);
    const ChannelPack dattended = arguments.epilogue.compute_input_gradient(arguments.dy, pixel);
    const float spatial_weight = arguments.spatial_weights[geometry.get_pixel_index(pixel)];
    for_each_in_pack([&](int i) {
      dweights[i] += x[i] * dattended[i] * spatial_weight;
      tie_counts[i] += x[i] == maxima[i] ? 1.0F : 0.0F;
    });
    const float dspatial_weight =
        reduce_over_channels(make_pack([&](int i) { return x[i] * dattended[i] * weights[i]; }), SumOp());
    if (threadIdx.x == 0) dspatial_weights[geometry.get_pixel_index(pixel)] = dspatial_weight;
  });
  reduce_over_pixels(dweights, partials, 0, 2);
  reduce_over_pixels(tie_counts, partials, 1, 2);
}

template <class T>
__global__ void __launch_bounds__(kBlockSize)
    pool_over_channels_backward_kernel(CbamArguments<T> arguments, Span<const float> dpooled, Span<float> partials) {
  const LaunchGeometry& geometry = arguments.epilogue.input_geometry;
  const ChannelPack weights = arguments.load_channel_values(arguments.channel_weights);
  ChannelPack dweights;
  geometry.for_each_pixel([&](int pixel) {
    const int64_t descriptor_index = 2 * geometry.get_pixel_index(pixel);
    const ChannelPack x = arguments.load_input(pixel);
    const ChannelPack max_mask = arguments.compute_max_mask(pixel, x, weights);
    const float dmean = dpooled[descriptor_index] / static_cast<float>(geometry.channel_count);
    const float dmaximum = dpooled[descriptor_index + 1] / reduce_over_channels(max_mask, SumOp());
    for_each_in_pack([&](int i) { dweights[i] += (dmean + dmaximum * max_mask[i]) * x[i]; });
    if (threadIdx.x > 0) return;
    arguments.spatial_gradients[descriptor_index] = dmean;
    arguments.spatial_gradients[descriptor_index + 1] = dmaximum;
  });
  reduce_over_pixels(dweights, partials, 0, 1);
}

template <class T>
__global__ void __launch_bounds__(kBlockSize)
    input_gradient_kernel(CbamArguments<T> arguments, Span<const float> mean_gradient, Span<const float> max_gradient,
                          Span<T> dx) {
  const LaunchGeometry& geometry = arguments.epilogue.input_geometry;
  const ChannelPack weights = arguments.load_channel_values(arguments.channel_weights);
  const ChannelPack maxima = arguments.load_channel_values(arguments.channel_maxima);
  const ChannelPack dchannel_mean = arguments.load_channel_values(mean_gradient);
  const ChannelPack dchannel_maximum = arguments.load_channel_values(max_gradient);
  geometry.for_each_pixel([&](int pixel) {
    const ChannelPack x = arguments.load_input(pixel);
    const ChannelPack dattended = arguments.epilogue.compute_input_gradient(arguments.dy, pixel);
    const ChannelPack max_mask = arguments.compute_max_mask(pixel, x, weights);
    const float spatial_weight = arguments.spatial_weights[geometry.get_pixel_index(pixel)];
    const float dspatial_mean = arguments.spatial_gradients[2 * geometry.get_pixel_index(pixel)];
    const float dspatial_maximum = arguments.spatial_gradients[2 * geometry.get_pixel_index(pixel) + 1];
    store_pack(dx, geometry.get_element_index(pixel), make_pack([&](int i) {
                 const float dweighted = dattended[i] * spatial_weight + dspatial_mean + dspatial_maximum * max_mask[i];
                 return dweighted * weights[i] + dchannel_mean[i] + (x[i] == maxima[i] ? dchannel_maximum[i] : 0.0F);
               }));
  });
}

template <class T>
class CudaCbamPasses : public CbamPasses {
 public:
  [[nodiscard]] at::Tensor pool_over_pixels() const override {
    const at::Tensor partials = get_geometry().make_partials(2, get_float_options());
    launch_kernel(pool_over_pixels_kernel<T>, get_geometry().get_launch_config(), *this, partials);
    return at::stack({partials.select(2, 0).sum(1).div_(get_geometry().pixel_count), partials.select(2, 1).amax(1)});
  }

  [[nodiscard]] at::Tensor pool_over_channels() const override {
    at::Tensor pooled = ActivationShape{x.size(0), 2, x.size(2), x.size(3)}.allocate_tensor(get_float_options());
    launch_kernel(pool_over_channels_kernel<T>, get_geometry().get_launch_config(), *this, pooled);
    return pooled;
  }

  [[nodiscard]] at::Tensor apply_weights() const override {
    at::Tensor y = pool_options.get_output_shape(ActivationShape::from_tensor(x)).allocate_tensor(x.options());
    launch_kernel(apply_weights_kernel<T>, LaunchGeometry::from_tensor(y).get_launch_config(), *this, y);
    return y;
  }

  Tensors apply_weights_backward() override {
    const at::Tensor dspatial_weights = at::empty(spatial_weights.sizes(), get_float_options());
    const at::Tensor partials = get_geometry().make_partials(2, get_float_options());
    launch_kernel(apply_weights_backward_kernel<T>, get_geometry().get_launch_config(), *this, dspatial_weights,
                  partials);
    const at::Tensor sums = partials.sum(1);
    tie_counts = sums.select(1, 1);
    return {sums.select(1, 0), dspatial_weights};
  }

  at::Tensor pool_over_channels_backward(const at::Tensor& dpooled) override {
    const at::Tensor partials = get_geometry().make_partials(1, get_float_options());
    launch_kernel(pool_over_channels_backward_kernel<T>, get_geometry().get_launch_config(), *this, dpooled, partials);
    return partials.sum({1, 2});
  }

  [[nodiscard]] at::Tensor compute_input_gradient(const at::Tensor& mean_gradient,
                                                  const at::Tensor& max_gradient) const override {
    at::Tensor dx = ActivationShape::from_tensor(x).allocate_tensor(x.options());
    launch_kernel(input_gradient_kernel<T>, get_geometry().get_launch_config(), *this, mean_gradient, max_gradient, dx);
    return dx;
  }

 private:
  [[nodiscard]] LaunchGeometry get_geometry() const { return LaunchGeometry::from_tensor(x); }
  [[nodiscard]] at::TensorOptions get_float_options() const { return x.options().dtype(at::kFloat); }
};

bool is_supported(const at::Tensor& x) { return LaunchGeometry::from_tensor(x).supports_channel_reduction(); }

}  // namespace

at::Tensor apply_cbam(const at::Tensor& input, const CbamAttention& attention, const DropoutPoolOptions& pool_options) {
  if (!is_supported(input)) {
    record_fallback("CBAM", input.size(1));
    return reference::apply_cbam(input, attention, pool_options);
  }
  std::shared_ptr<CbamPasses> passes;
  dispatch_dtype(input, [&]<class T>() { passes = std::make_shared<CudaCbamPasses<T>>(); });
  return run_cbam_passes(passes, input, attention, pool_options);
}

}  // namespace sed::cuda
