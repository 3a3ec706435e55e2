#include "inference/grad_cam.h"

#include <ATen/TensorOperators.h>

namespace sed {

at::Tensor compute_grad_cam(const Network& network, const at::Tensor& log_mel, int64_t class_index,
                            size_t block_index) {
  at::Tensor activations;
  const auto capture_activations = [&](size_t index, const at::Tensor& output) {
    if (index != block_index) return output;
    activations = output.detach().requires_grad_();
    return activations;
  };
  const Prediction prediction = network(log_mel.unsqueeze(0), {.block_hook = capture_activations});
  prediction.frame_probabilities.select(2, class_index).sum().backward();
  const at::Tensor channel_weights = activations.grad().mean({2, 3}, /*keepdim=*/true);
  return (channel_weights * activations.detach()).sum(1).relu().squeeze(0).to(at::kCPU, at::kFloat);
}

}  // namespace sed
