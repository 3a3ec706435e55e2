#pragma once

#include "ops/autograd_function.h"
#include "ops/cpu/rows.h"
#include "ops/deferred_affine.h"

// `offset` and `value_count` count elements from the start of the tensor, and must cover whole pixels.
namespace sed::cpu {

/// Returns `x` with channels-last values, which `DeferredAffineReader` and `DeferredAffineBackward` require.
inline DeferredAffine with_channels_last_values(const DeferredAffine& x) {
  return {to_channels_last(x.values), x.scale, x.shift, x.activation};
}

/// Evaluates ranges of a `DeferredAffine` into float buffers.
class DeferredAffineReader {
 public:
  explicit DeferredAffineReader(const DeferredAffine& x);

  void read(int64_t offset, int64_t value_count, float* out) const;

 private:
  friend class DeferredAffineBackward;

  at::Tensor values_, scale_, shift_;  // `scale_` and `shift_` are repeated to the channel period
  Activation activation_;
  bool is_identity_;
};

/// Backpropagates the gradient of an evaluated `DeferredAffine`, range by range, to its values, scale and shift.
class DeferredAffineBackward {
 public:
  explicit DeferredAffineBackward(const DeferredAffine& x);

  void accumulate(int worker_index, int64_t offset, int64_t value_count, const float* gradient);

  /// Returns the gradients of the values, the scale and the shift. Call it after `accumulate` has covered the whole
  /// tensor.
  [[nodiscard]] Tensors get_gradients();

 private:
  DeferredAffineReader x_;
  at::Tensor dvalues_;
  ChannelSumAccumulator sums_;
};

}  // namespace sed::cpu
