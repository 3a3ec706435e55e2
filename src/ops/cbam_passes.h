#pragma once

#include <memory>

#include "ops/cbam.h"
#include "runtime/streams.h"

namespace sed {

/// A backend's CBAM kernels: three passes over `x` forward and three backward, with the attention sub-networks between
/// them. To write the gradient of `x` only once, the first two backward passes store their partial results in this
/// object, and the last combines them. Elements that tie for a maximum divide its gradient equally. A pixel is one
/// (frame, bin) position.
struct CbamPasses {
  CbamPasses() = default;
  CbamPasses(const CbamPasses&) = delete;
  CbamPasses& operator=(const CbamPasses&) = delete;
  virtual ~CbamPasses() = default;

  // Declared in call order.

  /// Returns [2, clips, channels]: each channel's mean and maximum.
  [[nodiscard]] virtual at::Tensor pool_over_pixels() const = 0;

  /// Returns [clips, 2, frames, bins]: each pixel's mean and maximum, after channel attention.
  [[nodiscard]] virtual at::Tensor pool_over_channels() const = 0;

  /// Applies both attention weights, then dropout and pooling.
  [[nodiscard]] virtual at::Tensor apply_weights() const = 0;

  /// Sets `tie_counts`, and returns the gradients of `channel_weights` and `spatial_weights`.
  virtual Tensors apply_weights_backward() = 0;

  /// Fills `spatial_gradients`, and returns the gradient of `channel_weights` through `spatial_descriptor`.
  virtual at::Tensor pool_over_channels_backward(const at::Tensor& dpooled) = 0;

  /// Returns the gradient of `x`. Both arguments are [clips, channels]: `mean_gradient` is added to every pixel, and
  /// `max_gradient` to each pixel that holds its channel's maximum.
  [[nodiscard]] virtual at::Tensor compute_input_gradient(const at::Tensor& mean_gradient,
                                                          const at::Tensor& max_gradient) const = 0;

  // Every tensor is dense and detached from autograd.
  DropoutPoolOptions pool_options;
  at::Tensor x;
  at::Tensor channel_maxima, channel_weights;  // [clips, channels]
  at::Tensor spatial_descriptor;               // [clips, 2, frames, bins], channels-last: means and maxima
  at::Tensor spatial_weights;                  // [clips, 1, frames, bins]
  at::Tensor dy;
  at::Tensor tie_counts;         // [clips, channels]: the number of pixels that hold the maximum
  at::Tensor spatial_gradients;  // [clips, frames, bins, 2]: gradient for every channel, and for a maximal one
};

at::Tensor run_cbam_passes(const std::shared_ptr<CbamPasses>& passes, const at::Tensor& input,
                           const CbamAttention& attention, const DropoutPoolOptions& pool_options);

}  // namespace sed
