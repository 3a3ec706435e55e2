#include "ops/gru.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/gru.h>

#include <vector>

namespace sed::reference {
namespace {

/// Suppresses LibTorch's warning, on every GPU call, that it copies the weights into cuDNN's layout. The copy is about
/// 1 MB.
struct SilentWarningHandler : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

}  // namespace

at::Tensor bidirectional_gru(const at::Tensor& x, const BiGruWeights& weights) {
  std::vector<at::Tensor> flat_weights;
  for (const GruWeights& direction : weights)
    flat_weights.insert(flat_weights.end(),
                        {direction.weight_ih, direction.weight_hh, direction.bias_ih, direction.bias_hh});
  SilentWarningHandler warning_handler;
  const c10::WarningUtils::WarningHandlerGuard guard(&warning_handler);
  const at::Tensor initial_state = x.new_zeros({2, x.size(0), weights[0].weight_hh.size(1)});
  return std::get<0>(at::gru(x, initial_state, flat_weights, /*has_biases=*/true, /*num_layers=*/1, /*dropout=*/0,
                             /*train=*/at::GradMode::is_enabled(), /*bidirectional=*/true, /*batch_first=*/true));
}

}  // namespace sed::reference
