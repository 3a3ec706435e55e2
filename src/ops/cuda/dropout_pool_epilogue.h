#pragma once

#include "ops/cuda/launch_geometry.h"
#include "ops/dropout.h"

namespace sed::cuda {

/// Dropout and average pooling, fused into the end of a kernel. A forward kernel iterates over the output's pixels, and
/// a backward kernel over the input's.
class DropoutPoolEpilogue {
 public:
  DropoutPoolEpilogue(const ActivationShape& input_shape, const DropoutPoolOptions& pool_options)
      : input_geometry(LaunchGeometry::from_shape(input_shape)),
        output_geometry(LaunchGeometry::from_shape(pool_options.get_output_shape(input_shape))),
        clip_keys_(pool_options.dropout.rng.clip_keys),
        layer_key_(pool_options.dropout.rng.layer_key.bits()),
        threshold_(pool_options.dropout.get_keep_threshold()),
        scale_(pool_options.get_scale()),
        input_bin_count_(static_cast<int>(input_shape.bin_count)),
        output_bin_count_(static_cast<int>(input_shape.bin_count / pool_options.window_bins)),
        window_frames_(static_cast<int>(pool_options.window_frames)),
        window_bins_(static_cast<int>(pool_options.window_bins)) {}

  /// Fills `output`. `get_input(pixel)` returns this thread's pack at a pixel of the input.
  template <class T, class InputGetter>
  __device__ void forward(const Span<T>& output, const InputGetter& get_input) const {
    output_geometry.for_each_pixel([&](int output_pixel) {
      const int window_origin = output_pixel / output_bin_count_ * window_frames_ * input_bin_count_ +
                                output_pixel % output_bin_count_ * window_bins_;
      ChannelPack sum;
      for (int frame = 0; frame < window_frames_; ++frame) {
        for (int bin = 0; bin < window_bins_; ++bin) {
          const int pixel = window_origin + frame * input_bin_count_ + bin;
          const ChannelPack masked = apply_dropout(get_input(pixel), pixel);
          for_each_in_pack([&](int i) { sum[i] += masked[i]; });
        }
      }
      store_pack(output, output_geometry.get_element_index(output_pixel), sum);
    });
  }

  /// Returns the gradient at `pixel` of the input, which is zero outside every pooling window.
  template <class T>
  [[nodiscard]] __device__ ChannelPack compute_input_gradient(const Span<const T>& doutput, int pixel) const {
    const int bin = pixel % input_bin_count_ / window_bins_;
    const int output_pixel = pixel / input_bin_count_ / window_frames_ * output_bin_count_ + bin;
    if (bin >= output_bin_count_ || output_pixel >= output_geometry.pixel_count) return {};
    return apply_dropout(load_pack(doutput, output_geometry.get_element_index(output_pixel)), pixel);
  }

  LaunchGeometry input_geometry, output_geometry;

 private:
  [[nodiscard]] __device__ ChannelPack apply_dropout(const ChannelPack& values, int pixel) const {
    if (threshold_ == 0) return make_pack([&](int i) { return values[i] * scale_; });
    const ClipRngKey key(clip_keys_[blockIdx.y], layer_key_);
    const auto first_element =
        static_cast<uint32_t>(pixel) * input_geometry.channel_count + LaunchGeometry::get_first_channel();
    return make_pack(
        [&](int i) { return values[i] * (key.generate_bits(first_element + i) >= threshold_ ? scale_ : 0.0F); });
  }

  Span<const int64_t> clip_keys_;
  uint64_t layer_key_;
  uint32_t threshold_;
  float scale_;
  int input_bin_count_, output_bin_count_, window_frames_, window_bins_;
};

}  // namespace sed::cuda
