#pragma once

#include "ops/cpu/deferred_affine_rows.h"
#include "ops/cuda/launch_geometry.h"

namespace sed::cuda {

using cpu::with_channels_last_values;

/// A DeferredAffine with contiguous channels-last values, as a kernel argument.
template <class T>
struct DeferredAffineSpans {
  DeferredAffineSpans(const DeferredAffine& x)  // NOLINT(*-explicit-*): converts implicitly at a kernel launch
      : values(x.values),
        scale(x.scale),
        shift(x.shift),
        channel_count(static_cast<int>(x.values.size(1))),
        activation(x.activation) {}

  Span<const T> values;
  Span<const float> scale, shift;
  int channel_count;
  Activation activation;
};

/// One thread's view of a DeferredAffine. Holds the scale and shift of the thread's channels in registers, and
/// accumulates their gradients.
template <class T>
class DeferredAffineReader {
 public:
  __device__ explicit DeferredAffineReader(const DeferredAffineSpans<T>& x) : x_(x) {
    // The launch geometry may fold bins into channels.
    const int channel_offset = LaunchGeometry::get_first_channel() % x.channel_count;
    scale_ = make_pack([&](int i) { return x.scale ? x.scale[channel_offset + i] : 1.0F; });
    shift_ = make_pack([&](int i) { return x.scale ? x.shift[channel_offset + i] : 0.0F; });
  }

  [[nodiscard]] __device__ ChannelPack load_input(int64_t index) const { return load_pack(x_.values, index); }

  /// Returns activation(input · scale + shift).
  [[nodiscard]] __device__ ChannelPack compute_output(const ChannelPack& input) const {
    if (x_.activation == Activation::kRelu) return compute_output_with<Activation::kRelu>(input);
    if (x_.activation == Activation::kSilu) return compute_output_with<Activation::kSilu>(input);
    return compute_output_with<Activation::kNone>(input);
  }

  [[nodiscard]] __device__ ChannelPack load_output(int64_t index) const { return compute_output(load_input(index)); }

  /// Returns the gradient of `input`, given the gradient of the output, and accumulates the scale and shift gradients.
  __device__ ChannelPack backpropagate(const ChannelPack& input, const ChannelPack& doutput) {
    if (x_.activation == Activation::kRelu) return backpropagate_with<Activation::kRelu>(input, doutput);
    if (x_.activation == Activation::kSilu) return backpropagate_with<Activation::kSilu>(input, doutput);
    return backpropagate_with<Activation::kNone>(input, doutput);
  }

  /// Stores the block's sums of the scale and shift gradients. Every thread of the block must call this function after
  /// its last `backpropagate`.
  __device__ void store_partials(const Span<float>& partials) const {
    reduce_over_pixels(dscale_, partials, 0, 2);
    reduce_over_pixels(dshift_, partials, 1, 2);
  }

 private:
  template <Activation kActivation>
  [[nodiscard]] __device__ ChannelPack compute_output_with(const ChannelPack& input) const {
    return make_pack([&](int i) { return cpu::apply_activation<kActivation>(input[i] * scale_[i] + shift_[i]); });
  }

  template <Activation kActivation>
  __device__ ChannelPack backpropagate_with(const ChannelPack& input, const ChannelPack& doutput) {
    return make_pack([&](int i) {
      const float daffine =
          doutput[i] * cpu::compute_activation_derivative<kActivation>(input[i] * scale_[i] + shift_[i]);
      dscale_[i] += daffine * input[i];
      dshift_[i] += daffine;
      return daffine * scale_[i];
    });
  }

  DeferredAffineSpans<T> x_;
  ChannelPack scale_, shift_, dscale_, dshift_;
};

/// The buffers into which a backward kernel writes the gradients of a DeferredAffine.
struct DeferredAffineGradients {
  DeferredAffineGradients(const DeferredAffine& x, const LaunchGeometry& geometry)
      : values(ActivationShape::from_tensor(x.values).allocate_tensor(x.values.options())),
        partials(geometry.make_partials(2, x.values.options().dtype(at::kFloat))) {}

  /// Returns the gradients of the values, the scale and the shift.
  [[nodiscard]] Tensors reduce_partials() const {
    const at::Tensor sums = partials.unflatten(3, {-1, values.size(1)}).sum({0, 1, 3});
    return {values, sums[0], sums[1]};
  }

  at::Tensor values, partials;
};

}  // namespace sed::cuda
