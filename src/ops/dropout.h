#pragma once

#include <ATen/core/Tensor.h>

#include "ops/cpu/rows.h"
#include "ops/per_clip_rng.h"

namespace sed {

struct DropoutOptions {
  double rate = 0;
  PerClipRng rng;

  /// An element is kept if its 32 random bits, as an unsigned integer, are at least this threshold.
  [[nodiscard]] uint32_t get_keep_threshold() const { return static_cast<uint32_t>(rate * 0x1p32); }
};

at::Tensor dropout(const at::Tensor& x, const DropoutOptions& options);

/// The end of each convolutional block: dropout, then average pooling over non-overlapping windows. Incomplete windows
/// at the end of an axis are discarded. The fused kernels store no mask: their backward pass regenerates it.
struct DropoutPoolOptions {
  DropoutOptions dropout;
  int64_t window_frames;
  int64_t window_bins;

  [[nodiscard]] cpu::ActivationShape get_output_shape(const cpu::ActivationShape& input_shape) const {
    return {input_shape.clip_count, input_shape.channel_count, input_shape.frame_count / window_frames,
            input_shape.bin_count / window_bins};
  }

  /// Returns the factor for each kept element: the inverted-dropout scale divided by the window size.
  [[nodiscard]] float get_scale() const {
    return static_cast<float>(1 / ((1 - dropout.rate) * static_cast<double>(window_frames * window_bins)));
  }
};

at::Tensor dropout_pool(const at::Tensor& x, const DropoutPoolOptions& pool_options);

namespace reference {
at::Tensor dropout_pool(const at::Tensor& x, const DropoutPoolOptions& pool_options);
}

namespace cpu {
at::Tensor dropout_pool(const at::Tensor& x, const DropoutPoolOptions& pool_options);
}

namespace cuda {
at::Tensor dropout_pool(const at::Tensor& x, const DropoutPoolOptions& pool_options);
}  // namespace cuda

}  // namespace sed
