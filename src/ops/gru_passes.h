#pragma once

#include "ops/gru.h"
#include "ops/scalar_math.h"
#include "runtime/streams.h"

// Terms that do not depend on the hidden state are computed in large matrix products, before and after the recurrence
// over frames.
namespace sed {

/// One value for each gate of one hidden unit.
struct GruGates {
  float reset, update, candidate;
};

/// One hidden unit at one frame: the values that its backward pass needs.
struct GruCell {
  static constexpr int kSavedValueCount = 4;

  GruGates gates;
  float hidden_projection;  // W_hn h + b_hn, the hidden state's term of the candidate gate

  /// Computes the gates from the projections of the input (W_i x + b_i) and of the hidden state (W_h h + b_h).
  SED_HOST_DEVICE static GruCell from_projections(const GruGates& input, const GruGates& hidden) {
    const float reset = cpu::sigmoid(input.reset + hidden.reset);
    return {
        {reset, cpu::sigmoid(input.update + hidden.update), cpu::fast_tanh(input.candidate + reset * hidden.candidate)},
        hidden.candidate};
  }

  [[nodiscard]] SED_HOST_DEVICE float compute_next_state(float previous_state) const {
    return gates.candidate + gates.update * (previous_state - gates.candidate);
  }

  /// Returns the gradients of the input projections, given `dnext_state`. The gradients of the hidden projections are
  /// equal, except that the candidate's is multiplied by `gates.reset`.
  [[nodiscard]] SED_HOST_DEVICE GruGates compute_gate_gradients(float dnext_state, float previous_state) const {
    const float dcandidate = dnext_state * (1 - gates.update) * (1 - gates.candidate * gates.candidate);
    return {dcandidate * hidden_projection * gates.reset * (1 - gates.reset),
            dnext_state * (previous_state - gates.candidate) * gates.update * (1 - gates.update), dcandidate};
  }

  /// Writes kSavedValueCount values to `saved_gates`, starting at `offset`, with a stride of `hidden_size`.
  template <class Values>
  SED_HOST_DEVICE void save(const Values& saved_gates, int64_t offset, int64_t hidden_size) const {
    saved_gates[offset] = gates.reset;
    saved_gates[offset + hidden_size] = gates.update;
    saved_gates[offset + 2 * hidden_size] = gates.candidate;
    saved_gates[offset + 3 * hidden_size] = hidden_projection;
  }

  /// Reads a cell that `save` wrote.
  template <class Values>
  SED_HOST_DEVICE static GruCell load(const Values& saved_gates, int64_t offset, int64_t hidden_size) {
    return {{saved_gates[offset], saved_gates[offset + hidden_size], saved_gates[offset + 2 * hidden_size]},
            saved_gates[offset + 3 * hidden_size]};
  }
};

/// A backend's GRU kernels. The shape of every activation starts with [clips, frames, 2 directions], and the recurrent
/// `weight` is [2, 3 × hidden_size, hidden_size].
struct GruPasses {
  /// Equivalent to at::linear.
  at::Tensor (*project_input)(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias);

  /// Runs the recurrence. Fills `output`, and `saved_gates` if it is defined.
  void (*forward)(const at::Tensor& input_projections, const at::Tensor& weight, const at::Tensor& bias,
                  const at::Tensor& output, const at::Tensor& saved_gates);

  /// Returns the gradients of `input_projections`, `weight` and `bias`.
  Tensors (*backward)(const at::Tensor& gradient, const at::Tensor& weight, const at::Tensor& output,
                      const at::Tensor& saved_gates);
};

at::Tensor run_gru_passes(const GruPasses& passes, const at::Tensor& x, const BiGruWeights& weights);

}  // namespace sed
