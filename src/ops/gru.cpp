#include "ops/gru.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>

#include "ops/autograd_function.h"
#include "ops/dispatch.h"
#include "ops/gru_passes.h"

namespace sed {

at::Tensor run_gru_passes(const GruPasses& passes, const at::Tensor& x, const BiGruWeights& weights) {
  const auto& [forward_weights, reverse_weights] = weights;
  const int64_t hidden_size = forward_weights.weight_hh.size(1);
  const at::Tensor input_projections =
      passes
          .project_input(x, at::cat({forward_weights.weight_ih, reverse_weights.weight_ih}),
                         at::cat({forward_weights.bias_ih, reverse_weights.bias_ih}))
          .view({x.size(0), x.size(1), 2, 3 * hidden_size});
  const at::Tensor weight = at::stack({forward_weights.weight_hh, reverse_weights.weight_hh});
  const at::Tensor bias = at::stack({forward_weights.bias_hh, reverse_weights.bias_hh});
  const at::Tensor output = x.new_empty({x.size(0), x.size(1), 2 * hidden_size});
  const at::Tensor saved_gates = at::GradMode::is_enabled()
                                     ? x.new_empty({x.size(0), x.size(1), 2, GruCell::kSavedValueCount, hidden_size})
                                     : at::Tensor();
  passes.forward(input_projections, weight, bias, output, saved_gates);
  return attach_backward(output, {input_projections, weight, bias}, {weight, output, saved_gates},
                         [passes](const at::Tensor& gradient, const Tensors& saved) {
                           return passes.backward(gradient.contiguous(), saved[0], saved[1], saved[2]);
                         });
}

bool uses_cuda_gru(const at::Tensor& x, int64_t hidden_size) {
  return select_backend(x) == OpBackend::kCuda && cuda::is_gru_supported(hidden_size);
}

at::Tensor bidirectional_gru(const at::Tensor& x, const BiGruWeights& weights) {
  return select_kernel(x, reference::bidirectional_gru, cpu::bidirectional_gru, cuda::bidirectional_gru)(x, weights);
}

}  // namespace sed
