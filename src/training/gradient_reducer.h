#pragma once

#include <memory>

#include "distributed/process_group.h"
#include "nn/parameter_store.h"

namespace sed {

/// Computes the gradients of a network's parameters in the flat parameter layout, and all-reduces them in buckets
/// during the backward pass, like DistributedDataParallel.
class GradientReducer {
 public:
  /// Sets `requires_grad` on every parameter of `store`.
  explicit GradientReducer(const ParameterStore& store);

  /// Computes the gradients of the sum of `loss` over all ranks. The small tensor `extra_tensor` is all-reduced in
  /// place, in the same collective as the last bucket.
  void compute_gradients(const at::Tensor& loss, const ProcessGroup& group, const at::Tensor& extra_tensor) const;

  [[nodiscard]] const at::Tensor& flat_gradients() const;

 private:
  class Buckets;

  Tensors parameters_;
  std::shared_ptr<Buckets> buckets_;
};

}  // namespace sed
