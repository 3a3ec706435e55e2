#include "runtime/cuda_graph_runner.h"

#include <algorithm>
#include <mutex>

#include "runtime/graph.h"

namespace sed {
namespace {

/// Held during a capture, and during the warm-up call before it: cuDNN and cuBLAS may then synchronize the whole
/// device, which would invalidate another thread's capture.
std::mutex capture_mutex;

bool has_same_shape_and_dtype(const at::Tensor& a, const at::Tensor& b) {
  if (!a.defined() || !b.defined()) return a.defined() == b.defined();
  return a.sizes() == b.sizes() && a.scalar_type() == b.scalar_type();
}

}  // namespace

at::Tensor CudaGraphRunner::operator()(const Tensors& inputs, const Function& function) {
  if (!std::ranges::equal(inputs, inputs_, has_same_shape_and_dtype)) {
    const std::scoped_lock lock(capture_mutex);
    if (!graph_) inputs_ = inputs;
    return function(inputs);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].defined()) inputs_[i] = graph_ ? inputs_[i].copy_(inputs[i]) : inputs[i].clone();
  }
  if (graph_) {
    graph_();
  } else {
    const std::scoped_lock lock(capture_mutex);
    graph_ = capture_graph([&] { output_ = function(inputs_); });
  }
  return output_.clone();  // the next graph launch may overwrite `output_`
}

}  // namespace sed
