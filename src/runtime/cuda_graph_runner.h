#pragma once

#include <functional>

#include "runtime/streams.h"

namespace sed {

/// Captures a function of tensors as a CUDA graph on the second consecutive call with the same input shapes, and
/// replays the graph on later calls with those shapes. Other calls run eagerly. The first call is the warm-up: cuDNN
/// and cuBLAS cannot initialise during a capture.
class CudaGraphRunner {
 public:
  using Function = std::function<at::Tensor(const Tensors&)>;

  /// `function` must be the same on every call, and must receive every value that varies through `inputs`. Each input
  /// is on the function's device, or undefined.
  at::Tensor operator()(const Tensors& inputs, const Function& function);

 private:
  Tensors inputs_;  // the graph's static inputs or, before the capture, the last call's inputs
  at::Tensor output_;
  std::function<void()> graph_;
};

}  // namespace sed
