#include "training/gradient_reducer.h"

#include <ATen/ops/_foreach_copy.h>
#include <ATen/ops/zeros_like.h>
#include <c10/core/AutogradState.h>
#include <torch/csrc/autograd/autograd.h>

#include <ranges>

namespace sed {

/// Parameters are sorted by name, which approximates forward order, so the backward pass fills the flat gradient from
/// its end. An all-reduce is queued whenever another quarter of the buffer is ready.
class GradientReducer::Buckets {
 public:
  explicit Buckets(const ParameterStore& store) : flat_gradients(at::zeros_like(store.flat_parameters())) {
    for (const at::Tensor& view : std::views::values(store.split_by_parameter(flat_gradients)))
      gradient_views_.push_back(flatten_in_storage_order(view));
  }

  void begin_backward(const ProcessGroup& group) {
    group_ = group;
    ready_gradients_.assign(gradient_views_.size(), {});
    first_ready_index_ = first_reduced_index_ = gradient_views_.size();
  }

  void mark_gradient_ready(size_t index, const at::Tensor& gradient) {
    ready_gradients_[index] = gradient;
    while (first_ready_index_ > 0 && ready_gradients_[first_ready_index_ - 1].defined()) --first_ready_index_;
    if (get_offset(first_reduced_index_) - get_offset(first_ready_index_) >= flat_gradients.numel() / 4)
      reduce_bucket(first_ready_index_);
  }

  /// Reduces the remaining gradients. The gradient of a parameter that the loss does not use stays zero.
  void finish_backward() {
    if (first_reduced_index_ > 0) reduce_bucket(0);
    ready_gradients_.clear();
  }

  at::Tensor flat_gradients;

 private:
  [[nodiscard]] int64_t get_offset(size_t index) const {
    return index < gradient_views_.size() ? gradient_views_[index].storage_offset() : flat_gradients.numel();
  }

  void reduce_bucket(size_t first_index) {
    Tensors destinations;
    Tensors sources;
    for (size_t i = first_index; i < first_reduced_index_; ++i) {
      if (!ready_gradients_[i].defined()) continue;
      destinations.push_back(gradient_views_[i]);
      sources.push_back(flatten_in_storage_order(ready_gradients_[i]));
    }
    if (!destinations.empty()) at::_foreach_copy_(destinations, sources);  // one kernel launch on a GPU
    group_.enqueue_all_reduce(flat_gradients.slice(0, get_offset(first_index), get_offset(first_reduced_index_)));
    first_reduced_index_ = first_index;
  }

  Tensors gradient_views_, ready_gradients_;
  size_t first_ready_index_ = 0;
  size_t first_reduced_index_ = 0;
  ProcessGroup group_;
};

GradientReducer::GradientReducer(const ParameterStore& store) : buckets_(std::make_shared<Buckets>(store)) {
  for (const at::Tensor& parameter : std::views::values(store.named_parameters())) {
    parameter.requires_grad_().register_hook(
        [buckets = buckets_, index = parameters_.size()](const at::Tensor& gradient) {
          buckets->mark_gradient_ready(index, gradient);
        });
    parameters_.push_back(parameter);
  }
}

void GradientReducer::compute_gradients(const at::Tensor& loss, const ProcessGroup& group,
                                        const at::Tensor& extra_tensor) const {
  // Otherwise a CUDA backward pass runs on an autograd worker thread, which has neither this thread's streams nor
  // access to MPI.
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  buckets_->begin_backward(group);
  torch::autograd::grad({loss}, parameters_, {}, /*retain_graph=*/false, /*create_graph=*/false, /*allow_unused=*/true);
  buckets_->finish_backward();
  group.wait_all_reduces(extra_tensor);
}

const at::Tensor& GradientReducer::flat_gradients() const { return buckets_->flat_gradients; }

}  // namespace sed
