#include "ops/autograd_function.h"
#include "ops/cuda/launch_geometry.h"
#include "ops/cuda/stencil.h"

// blockIdx.y is the clip. A pixel is one frame and bin, and a tap is one position of the filter.
namespace sed::cuda::stencil {
namespace {

struct Shape {
  int frame_count, bin_count, channel_count, filter_frames, filter_bins;

  [[nodiscard]] __host__ __device__ int count_pixels() const { return frame_count * bin_count; }
  [[nodiscard]] __device__ int64_t get_index(int pixel) const { return int64_t{blockIdx.y} * count_pixels() + pixel; }

  /// With `sign` = 1, returns the input pixel that the tap reads for output `pixel`. With `sign` = -1, returns the
  /// output pixel for which the tap reads input `pixel`. Returns -1 if that pixel is in the padding.
  [[nodiscard]] __device__ int find_neighbor(int pixel, int tap_frame, int tap_bin, int sign) const {
    const int frame = pixel / bin_count + sign * (tap_frame - filter_frames / 2);
    const int bin = pixel % bin_count + sign * (tap_bin - filter_bins / 2);
    return frame >= 0 && frame < frame_count && bin >= 0 && bin < bin_count ? frame * bin_count + bin : -1;
  }

  /// Calls `visit(tap, neighbor_index)` for each tap whose neighbour is outside the padding.
  template <class Visitor>
  __device__ void for_each_neighbor(int pixel, int sign, const Visitor& visit) const {
    for (int tap_frame = 0; tap_frame < filter_frames; ++tap_frame) {
      for (int tap_bin = 0; tap_bin < filter_bins; ++tap_bin) {
        const int neighbor = find_neighbor(pixel, tap_frame, tap_bin, sign);
        if (neighbor >= 0) visit(tap_frame * filter_bins + tap_bin, get_index(neighbor));
      }
    }
  }
};

__global__ void stencil_forward_kernel(Shape shape, Span<const float> x, Span<const float> weight,
                                       Span<const float> bias, Span<float> y) {
  const auto pixel = static_cast<int>(blockIdx.x * kBlockSize + threadIdx.x);
  if (pixel >= shape.count_pixels()) return;
  float sum = bias[0];
  shape.for_each_neighbor(pixel, 1, [&](int tap, int64_t index) {
    for (int c = 0; c < shape.channel_count; ++c)
      sum += weight[tap * shape.channel_count + c] * x[index * shape.channel_count + c];
  });
  y[shape.get_index(pixel)] = sum;
}

__global__ void stencil_input_gradient_kernel(Shape shape, Span<const float> dy, Span<const float> weight,
                                              Span<float> dx) {
  const auto element = static_cast<int>(blockIdx.x * kBlockSize + threadIdx.x);
  if (element >= shape.count_pixels() * shape.channel_count) return;
  float sum = 0;
  shape.for_each_neighbor(element / shape.channel_count, -1, [&](int tap, int64_t index) {
    sum += weight[tap * shape.channel_count + element % shape.channel_count] * dy[index];
  });
  dx[shape.get_index(0) * shape.channel_count + element] = sum;
}

/// blockIdx.x is the tap. Element c of the partial sums is for input channel c, and the last element is for the bias.
__global__ void stencil_filter_gradient_kernel(Shape shape, Span<const float> dy, Span<const float> x,
                                               Span<float> partials) {
  const auto tap = static_cast<int>(blockIdx.x);
  ChannelPack sum;
  for (auto pixel = static_cast<int>(threadIdx.y); pixel < shape.count_pixels(); pixel += kBlockSize) {
    const float gradient = dy[shape.get_index(pixel)];
    sum[kPackSize - 1] += gradient;
    const int neighbor = shape.find_neighbor(pixel, tap / shape.filter_bins, tap % shape.filter_bins, 1);
    if (neighbor < 0) continue;
    for_each_in_pack([&](int c) {
      if (c < shape.channel_count) sum[c] += gradient * x[shape.get_index(neighbor) * shape.channel_count + c];
    });
  }
  reduce_over_pixels(sum, partials, 0, 1);
}

LaunchConfig make_launch_config(int64_t clip_count, int64_t elements_per_clip) {
  return {dim3(cpu::ceil_div(elements_per_clip, kBlockSize), clip_count), kBlockSize};
}

/// Returns the gradients of the input, the weight and the bias.
Tensors compute_gradients(const Shape& shape, const at::Tensor& dy, const at::Tensor& x, const at::Tensor& weight) {
  const int64_t clip_count = x.size(0);
  const at::Tensor dx = ActivationShape::from_tensor(x).allocate_tensor(x.options());
  launch_kernel(stencil_input_gradient_kernel, make_launch_config(clip_count, x.numel() / clip_count), shape, dy,
                weight, dx);
  const at::Tensor partials = x.new_empty({clip_count, shape.filter_frames, shape.filter_bins, kPackSize});
  launch_kernel(stencil_filter_gradient_kernel,
                {dim3(shape.filter_frames * shape.filter_bins, clip_count), dim3(1, kBlockSize)}, shape, dy, x,
                partials);
  const at::Tensor sums = partials.sum(0, /*keepdim=*/true).permute({0, 3, 1, 2});
  return {dx, sums.narrow(1, 0, shape.channel_count), sums[0][kPackSize - 1][0].narrow(0, 0, 1)};
}

}  // namespace

bool is_supported(const at::Tensor& x, const ConvolutionFilter& filter) {
  return filter.weight.size(0) == 1 && x.size(1) < kPackSize && filter.stride == 1 && filter.bias.defined() &&
         x.scalar_type() == at::kFloat;
}

at::Tensor convolve(const at::Tensor& x, const ConvolutionFilter& filter) {
  const at::Tensor input = to_channels_last(x);
  const at::Tensor weight = to_channels_last(filter.weight);
  const auto get_size = [](const at::Tensor& tensor, int axis) { return static_cast<int>(tensor.size(axis)); };
  const Shape shape{get_size(x, 2), get_size(x, 3), get_size(x, 1), get_size(weight, 2), get_size(weight, 3)};
  const at::Tensor y = ActivationShape{x.size(0), 1, x.size(2), x.size(3)}.allocate_tensor(x.options());
  launch_kernel(stencil_forward_kernel, make_launch_config(x.size(0), shape.count_pixels()), shape, input, weight,
                filter.bias, y);
  return attach_backward(y, {input, weight, filter.bias}, {input, weight},
                         [shape](const at::Tensor& dy, const Tensors& saved) {
                           return compute_gradients(shape, dy.contiguous(), saved[0], saved[1]);
                         });
}

}  // namespace sed::cuda::stencil
