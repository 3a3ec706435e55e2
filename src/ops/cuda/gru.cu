#include <ATen/ops/empty_like.h>
#include <ATen/ops/linear.h>

#include "ops/dispatch.h"
#include "ops/gru_passes.h"
#include "runtime/kernel_launch.h"

// One launch iterates over all frames. A block processes one clip in one direction, and holds the whole recurrent
// matrix in registers: threadIdx.x is the hidden unit, and threadIdx.y the gate. Units from `hidden_size` up to
// kPaddedSize are zero.

// NOLINTBEGIN(*-avoid-c-arrays): shared memory and registers
namespace sed::cuda {
namespace {

constexpr int kMaxHiddenSize = 128;

struct GruGeometry {
  int frame_count, hidden_size;

  __device__ static int get_unit() { return static_cast<int>(threadIdx.x); }
  __device__ static int get_gate() { return static_cast<int>(threadIdx.y); }
  __device__ static int get_direction() { return static_cast<int>(blockIdx.y); }
  [[nodiscard]] __device__ bool is_unit_valid() const { return get_unit() < hidden_size; }

  /// The index of this thread's unit at time step `step` in a [clips, frames, 2, part_count, hidden_size] tensor.
  [[nodiscard]] __device__ int64_t get_index(int step, int part_count = 1, int part = 0) const {
    const int64_t frame = int64_t{blockIdx.x} * frame_count + (get_direction() == 0 ? step : frame_count - 1 - step);
    return ((frame * 2 + get_direction()) * part_count + part) * hidden_size + get_unit();
  }
};

/// The column for this thread's unit of the recurrent matrix for its gate, from [2, 3, hidden_size, hidden_size].
template <int kPaddedSize>
class WeightColumn {
 public:
  __device__ WeightColumn(const GruGeometry& geometry, const Span<const float>& recurrent_weights) {
    const int offset =
        (GruGeometry::get_direction() * 3 + GruGeometry::get_gate()) * geometry.hidden_size * geometry.hidden_size +
        GruGeometry::get_unit();
    SED_UNROLL
    for (int k = 0; k < kPaddedSize; ++k)
      values_[k] = geometry.is_unit_valid() && k < geometry.hidden_size
                       ? recurrent_weights[offset + k * geometry.hidden_size]
                       : 0;
  }

  [[nodiscard]] __device__ float compute_dot_product(const float* shared_vector) const {
    float sums[4] = {};  // independent accumulators hide the latency of an addition
    SED_UNROLL
    for (int k = 0; k < kPaddedSize; ++k) sums[k % 4] += values_[k] * shared_vector[k];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }

 private:
  float values_[kPaddedSize];
};

template <int kPaddedSize>
__global__ void __launch_bounds__(3 * kPaddedSize)
    gru_forward_kernel(GruGeometry geometry, Span<const float> input_projections, Span<const float> transposed_weights,
                       Span<const float> biases, Span<float> output, Span<float> saved_gates) {
  alignas(16) __shared__ float state[kPaddedSize];
  __shared__ float input_projection[3][kPaddedSize];
  __shared__ float hidden_projection[3][kPaddedSize];
  const int unit = GruGeometry::get_unit();
  const int gate = GruGeometry::get_gate();
  const WeightColumn<kPaddedSize> weights(geometry, transposed_weights);
  const float bias =
      geometry.is_unit_valid() ? biases[(GruGeometry::get_direction() * 3 + gate) * geometry.hidden_size + unit] : 0;
  const auto load_input = [&](int step) {
    return geometry.is_unit_valid() && step < geometry.frame_count
               ? input_projections[geometry.get_index(step, 3, gate)]
               : 0;
  };
  if (gate == 0) state[unit] = 0;
  float input = load_input(0);
  for (int step = 0; step < geometry.frame_count; ++step) {
    __syncthreads();
    input_projection[gate][unit] = input;
    input = load_input(step + 1);  // prefetch for the next step
    hidden_projection[gate][unit] = weights.compute_dot_product(state) + bias;
    __syncthreads();
    if (gate > 0 || !geometry.is_unit_valid()) continue;
    const GruCell cell =
        GruCell::from_projections({input_projection[0][unit], input_projection[1][unit], input_projection[2][unit]},
                                  {hidden_projection[0][unit], hidden_projection[1][unit], hidden_projection[2][unit]});
    output[geometry.get_index(step)] = state[unit] = cell.compute_next_state(state[unit]);
    if (saved_gates) cell.save(saved_gates, geometry.get_index(step, GruCell::kSavedValueCount), geometry.hidden_size);
  }
}

/// What the backward pass reads from global memory for one unit at one step.
struct BackwardInputs {
  GruCell cell;
  float previous_state, doutput;
};

template <int kPaddedSize>
__global__ void __launch_bounds__(3 * kPaddedSize)
    gru_backward_kernel(GruGeometry geometry, Span<const float> doutput, Span<const float> recurrent_weights,
                        Span<const float> output, Span<const float> saved_gates, Span<float> dinput_projections,
                        Span<float> dhidden_projections, Span<float> previous_states) {
  alignas(16) __shared__ float dhidden_projection[3][kPaddedSize];
  __shared__ float dstate_by_gate[3][kPaddedSize];
  const int unit = GruGeometry::get_unit();
  const int gate = GruGeometry::get_gate();
  const bool computes_cell = gate == 0 && geometry.is_unit_valid();
  const WeightColumn<kPaddedSize> weights(geometry, recurrent_weights);
  const auto load_backward_inputs = [&](int step) -> BackwardInputs {
    if (!computes_cell || step < 0) return {};
    return {GruCell::load(saved_gates, geometry.get_index(step, GruCell::kSavedValueCount), geometry.hidden_size),
            step > 0 ? output[geometry.get_index(step - 1)] : 0, doutput[geometry.get_index(step)]};
  };
  dhidden_projection[gate][unit] = 0;
  __syncthreads();
  float dstate = 0;
  BackwardInputs current = load_backward_inputs(geometry.frame_count - 1);
  for (int step = geometry.frame_count - 1; step >= 0; --step) {
    if (computes_cell) {
      dstate += current.doutput;
      const GruGates dgates = current.cell.compute_gate_gradients(dstate, current.previous_state);
      const auto store_gradients = [&](int part, float dinput_projection, float dhidden_value) {
        dinput_projections[geometry.get_index(step, 3, part)] = dinput_projection;
        dhidden_projections[geometry.get_index(step, 3, part)] = dhidden_projection[part][unit] = dhidden_value;
      };
      store_gradients(0, dgates.reset, dgates.reset);
      store_gradients(1, dgates.update, dgates.update);
      store_gradients(2, dgates.candidate, dgates.candidate * current.cell.gates.reset);
      previous_states[geometry.get_index(step)] = current.previous_state;
      dstate *= current.cell.gates.update;
    }
    current = load_backward_inputs(step - 1);  // prefetch for the next step
    __syncthreads();
    dstate_by_gate[gate][unit] = weights.compute_dot_product(dhidden_projection[gate]);
    __syncthreads();
    dstate += dstate_by_gate[0][unit] + dstate_by_gate[1][unit] + dstate_by_gate[2][unit];
  }
}

GruGeometry make_gru_geometry(const at::Tensor& output) {
  return {static_cast<int>(output.size(1)), static_cast<int>(output.size(2) / 2)};
}

template <int kPaddedSize>
void run_forward(const at::Tensor& input_projections, const at::Tensor& weight, const at::Tensor& bias,
                 const at::Tensor& output, const at::Tensor& saved_gates) {
  launch_kernel(gru_forward_kernel<kPaddedSize>, {dim3(output.size(0), 2), dim3(kPaddedSize, 3)},
                make_gru_geometry(output), input_projections, weight.detach().unflatten(1, {3, -1}).mT().contiguous(),
                bias, output, saved_gates);
}

template <int kPaddedSize>
Tensors run_backward(const at::Tensor& doutput, const at::Tensor& weight, const at::Tensor& output,
                     const at::Tensor& saved_gates) {
  const int64_t hidden_size = weight.size(2);
  const at::Tensor dinput_projections = output.new_empty({output.size(0), output.size(1), 2, 3 * hidden_size});
  const at::Tensor dhidden_projections = at::empty_like(dinput_projections).flatten(0, 1);
  const at::Tensor previous_states = output.new_empty({dhidden_projections.size(0), 2, hidden_size});
  launch_kernel(gru_backward_kernel<kPaddedSize>, {dim3(output.size(0), 2), dim3(kPaddedSize, 3)},
                make_gru_geometry(output), doutput, weight, output, saved_gates, dinput_projections,
                dhidden_projections, previous_states);
  return {dinput_projections, dhidden_projections.permute({1, 2, 0}).bmm(previous_states.transpose(0, 1)),
          dhidden_projections.sum(0)};
}

at::Tensor project_input(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) {
  return at::linear(x.contiguous(), weight, bias);
}

}  // namespace

bool is_gru_supported(int64_t hidden_size) { return hidden_size <= kMaxHiddenSize; }

at::Tensor bidirectional_gru(const at::Tensor& x, const BiGruWeights& weights) {
  const int64_t hidden_size = weights[0].weight_hh.size(1);
  if (!is_gru_supported(hidden_size)) {
    record_fallback("gru", hidden_size);
    return reference::bidirectional_gru(x, weights);
  }
  if (hidden_size <= 32) return run_gru_passes({project_input, run_forward<32>, run_backward<32>}, x, weights);
  if (hidden_size <= 64) return run_gru_passes({project_input, run_forward<64>, run_backward<64>}, x, weights);
  return run_gru_passes({project_input, run_forward<kMaxHiddenSize>, run_backward<kMaxHiddenSize>}, x, weights);
}

}  // namespace sed::cuda
// NOLINTEND(*-avoid-c-arrays)
