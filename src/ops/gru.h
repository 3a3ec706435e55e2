#pragma once

#include <ATen/core/Tensor.h>

#include <array>

namespace sed {

/// One direction's parameters in PyTorch's layout. The gate order is reset, update, candidate (PyTorch's "new").
struct GruWeights {
  at::Tensor weight_ih, weight_hh, bias_ih, bias_hh;
};

/// The forward direction, then the reverse direction.
using BiGruWeights = std::array<GruWeights, 2>;

/// Maps [clips, frames, input_size] to [clips, frames, 2 × hidden_size], starting from a zero hidden state.
at::Tensor bidirectional_gru(const at::Tensor& x, const BiGruWeights& weights);

/// Returns whether `bidirectional_gru` runs the fused CUDA kernel for an input with the dtype and device of `x`.
bool uses_cuda_gru(const at::Tensor& x, int64_t hidden_size);

namespace reference {
at::Tensor bidirectional_gru(const at::Tensor& x, const BiGruWeights& weights);
}

namespace cpu {
at::Tensor bidirectional_gru(const at::Tensor& x, const BiGruWeights& weights);
}

namespace cuda {
bool is_gru_supported(int64_t hidden_size);
at::Tensor bidirectional_gru(const at::Tensor& x, const BiGruWeights& weights);
}  // namespace cuda

}  // namespace sed
