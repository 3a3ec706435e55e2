#include <cstring>

#include "ops/autograd_function.h"
#include "ops/channel_folding.h"
#include "ops/convolution.h"
#include "ops/cuda/launch_geometry.h"
#include "ops/cuda/stencil.h"
#include "ops/per_clip_rng.h"

// cuDNN computes the convolution. The kernels here compute the channel sums for the batch norm that follows it.
namespace sed::cuda {
namespace {

template <class T>
__global__ void __launch_bounds__(kBlockSize)
    channel_sums_forward_kernel(LaunchGeometry geometry, Span<const T> y, Span<double> partials) {
  ChannelPack sum;
  ChannelPack square_sum;
  geometry.for_each_pixel([&](int pixel) {
    const ChannelPack values = load_pack(y, geometry.get_element_index(pixel));
    for_each_in_pack([&](int i) {
      sum[i] += values[i];
      square_sum[i] += values[i] * values[i];
    });
  });
  reduce_over_pixels(sum, partials, 0, 2);
  reduce_over_pixels(square_sum, partials, 1, 2);
}

__device__ uint32_t get_float_bits(float x) {
  uint32_t bits = 0;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

/// Adds uniform noise one bf16 ULP wide, so that rounding the result to bf16 is unbiased.
__device__ float add_rounding_noise(float x, uint32_t noise) {
  const uint32_t exponent = get_float_bits(x) & 0x7f800000U;
  float power_of_two = 0;
  memcpy(&power_of_two, &exponent, sizeof power_of_two);
  return x + power_of_two * 0x1p-39F * static_cast<float>(static_cast<int32_t>(noise));
}

// The gradient through the channel sums is often less than half a bf16 ULP of the direct gradient. Rounding to nearest
// would always drop it, and batch norm would no longer centre the gradient, so bf16 uses stochastic rounding.
template <class T>
__global__ void __launch_bounds__(kBlockSize)
    channel_sums_backward_kernel(LaunchGeometry geometry, Span<const T> y, Span<const T> direct_gradient,
                                 Span<const double> dsums, Span<T> total_gradient) {
  const int channel_offset = LaunchGeometry::get_first_channel();
  const ChannelPack offset = make_pack([&](int i) { return static_cast<float>(dsums[channel_offset + i]); });
  const ChannelPack slope =
      make_pack([&](int i) { return static_cast<float>(2 * dsums[geometry.channel_count + channel_offset + i]); });
  geometry.for_each_pixel([&](int pixel) {
    constexpr uint32_t kGoldenRatioIncrement = 0x9e3779b9;
    const int64_t index = geometry.get_element_index(pixel);
    const ChannelPack values = load_pack(y, index);
    const ChannelPack direct = load_pack(direct_gradient, index);
    const auto noise =
        hash_counter<uint32_t>(pixel, get_float_bits(values[0]), get_float_bits(direct[0]) + channel_offset);
    store_pack(total_gradient, index, make_pack([&](int i) {
                 const float total = direct[i] + (values[i] * slope[i] + offset[i]);
                 return std::is_same_v<T, float> ? total : add_rounding_noise(total, noise + i * kGoldenRatioIncrement);
               }));
  });
}

ConvolutionOutput attach_channel_sums(const at::Tensor& y) {
  const LaunchGeometry geometry = LaunchGeometry::from_tensor(y);
  const at::Tensor partials = geometry.make_partials(2, y.options().dtype(at::kDouble));
  dispatch_dtype(y, [&]<class T>() {
    launch_kernel(channel_sums_forward_kernel<T>, geometry.get_launch_config(), geometry, y, partials);
  });
  const auto backward = [geometry](const Tensors& gradients, const Tensors& saved) {
    const at::Tensor& values = saved.front();
    const at::Tensor total_gradient = ActivationShape::from_tensor(values).allocate_tensor(values.options());
    dispatch_dtype(values, [&]<class T>() {
      launch_kernel(channel_sums_backward_kernel<T>, geometry.get_launch_config(), geometry, values,
                    to_channels_last(gradients[0]), gradients[1].contiguous(), total_gradient);
    });
    return Tensors{total_gradient};
  };
  const Tensors outputs = attach_multi_output_backward({y.detach(), partials.flatten(0, 1).sum(0)}, {y}, {y}, backward);
  return {outputs[0], outputs[1]};
}

/// Tensor cores process eight channels at a time, so a single-channel input has groups of eight bins folded into
/// channels.
at::Tensor convolve_with_cudnn(const at::Tensor& x, const ConvolutionFilter& filter) {
  const int64_t bin_count = x.size(3);
  if (x.size(1) > 1 || filter.stride > 1 || filter.bias.defined() || bin_count % kPackSize != 0)
    return reference::convolution({x}, filter, WithChannelSums::kNo).values;
  const ConvolutionFilter folded{make_folded_filter(filter.weight, kPackSize)};
  return reshape_to_bin_count(
      reference::convolution({reshape_to_bin_count(x, bin_count / kPackSize)}, folded, WithChannelSums::kNo).values,
      bin_count);
}

bool is_supported(const ConvolutionFilter& filter) {
  return LaunchGeometry{.channel_count = static_cast<int>(filter.weight.size(0))}.is_supported();
}

}  // namespace

ConvolutionOutput convolution(const DeferredAffine& x, const ConvolutionFilter& filter,
                              WithChannelSums with_channel_sums) {
  const at::Tensor input = cuda::materialize_activation(x);
  if (with_channel_sums == WithChannelSums::kNo && stencil::is_supported(input, filter))
    return {stencil::convolve(input, filter)};
  if (!is_supported(filter)) {
    record_fallback("convolution", filter.weight.size(0));
    return reference::convolution({input}, filter, with_channel_sums);
  }
  const at::Tensor y = to_channels_last(convolve_with_cudnn(input, filter));
  return with_channel_sums == WithChannelSums::kYes ? attach_channel_sums(y) : ConvolutionOutput{y};
}

}  // namespace sed::cuda
