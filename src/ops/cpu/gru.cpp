#include <ATen/ops/empty_like.h>

#include "ops/convolution.h"
#include "ops/cpu/gemm.h"
#include "ops/cpu/rows.h"
#include "ops/gru_passes.h"

// Each task runs the recurrence of a few clips in one direction, so that its weights stay in cache.
namespace sed::cpu {
namespace {

/// The number of rows that `run_gemm` processes in one pass over the weights.
constexpr int64_t kMaxClipsPerTask = 6;

/// Consecutive clips in one direction. `get_row` indexes tensors of shape [clips, frames, 2, ...] by their first three
/// axes.
struct RecurrenceTask {
  int64_t direction, first_clip, clip_count, frame_count;

  [[nodiscard]] int64_t get_row(int64_t clip, int64_t step) const {
    return ((first_clip + clip) * frame_count + (direction == 0 ? step : frame_count - 1 - step)) * 2 + direction;
  }
};

void for_each_task(int64_t clip_count, int64_t frame_count, const std::function<void(const RecurrenceTask&)>& visit) {
  const int64_t tasks_per_direction =
      std::min(std::max(ceil_div(clip_count, kMaxClipsPerTask), ceil_div(get_worker_count(), 2)), clip_count);
  parallel_for_ranges(2 * tasks_per_direction, [&](const WorkRange& range) {
    for (int64_t task_index = range.begin; task_index < range.end; ++task_index) {
      const int64_t first_clip = task_index % tasks_per_direction * clip_count / tasks_per_direction;
      visit({task_index / tasks_per_direction, first_clip,
             (task_index % tasks_per_direction + 1) * clip_count / tasks_per_direction - first_clip, frame_count});
    }
  });
}

void forward(const at::Tensor& input_projections, const at::Tensor& weight, const at::Tensor& bias,
             const at::Tensor& output, const at::Tensor& saved_gates) {
  const int64_t hidden_size = weight.size(2);
  const at::Tensor matrices = pad_to_vector_width(weight.transpose(1, 2));
  const int64_t pitch = matrices.size(2);
  for_each_task(input_projections.size(0), input_projections.size(1), [&](const RecurrenceTask& task) {
    const ScratchBuffer states(task.clip_count * hidden_size);
    const ScratchBuffer hidden_projections(task.clip_count * pitch);
    const ScratchBuffer discarded_gates(GruCell::kSavedValueCount * hidden_size);
    for (int64_t step = 0; step < task.frame_count; ++step) {
      run_gemm({.row_count = task.clip_count,
                .depth = hidden_size,
                .column_count = pitch,
                .left = states,
                .left_row_stride = hidden_size,
                .right = get_float_data(matrices) + task.direction * hidden_size * pitch,
                .right_stride = pitch,
                .out = hidden_projections,
                .out_stride = pitch});
      for (int64_t clip = 0; clip < task.clip_count; ++clip) {
        const int64_t row = task.get_row(clip, step);
        simd_for(hidden_size, [hidden_size, in = get_float_data(input_projections) + row * 3 * hidden_size,
                               projections = hidden_projections + clip * pitch,
                               biases = get_float_data(bias) + task.direction * 3 * hidden_size,
                               state = states + clip * hidden_size, out = get_float_data(output) + row * hidden_size,
                               gate_data = saved_gates.defined() ? get_float_data(saved_gates) +
                                                                       row * GruCell::kSavedValueCount * hidden_size
                                                                 : +discarded_gates](int64_t i) {
          const auto get_projection = [&](int64_t gate) {
            return projections[gate * hidden_size + i] + biases[gate * hidden_size + i];
          };
          const GruCell cell = GruCell::from_projections({in[i], in[hidden_size + i], in[2 * hidden_size + i]},
                                                         {get_projection(0), get_projection(1), get_projection(2)});
          cell.save(gate_data, i, hidden_size);
          out[i] = state[i] = cell.compute_next_state(state[i]);
        });
      }
    }
  });
}

/// Returns the gradient of the recurrent weights, [2, 3 × hidden_size, hidden_size]: the sum over steps of the outer
/// product of the hidden projections' gradient and the previous state.
at::Tensor compute_weight_gradient(const at::Tensor& dhidden_projections, const at::Tensor& output) {
  const int64_t frame_count = dhidden_projections.size(1);
  const int64_t hidden_size = dhidden_projections.size(3) / 3;
  const int64_t pitch = round_up(hidden_size, kMaxLaneCount);
  const at::Tensor states = pad_to_vector_width(output.view({-1, 2, hidden_size}));
  const at::Tensor sums = dhidden_projections.new_zeros({2, 3 * hidden_size, pitch});
  parallel_for_ranges(2 * hidden_size, [&](const WorkRange& range) {
    for (int64_t direction = 0; direction < 2; ++direction) {
      const int64_t first_row = 3 * std::max<int64_t>(range.begin - direction * hidden_size, 0);
      const int64_t end_row = 3 * std::min(range.end - direction * hidden_size, hidden_size);
      for (int64_t clip = 0; clip < dhidden_projections.size(0) && first_row < end_row; ++clip) {
        run_gemm({.row_count = end_row - first_row,
                  .depth = frame_count - 1,
                  .column_count = pitch,
                  .left = get_float_data(dhidden_projections) +
                          ((clip * frame_count + 1 - direction) * 2 + direction) * 3 * hidden_size + first_row,
                  .left_row_stride = 1,
                  .left_depth_stride = 6 * hidden_size,
                  .right = get_float_data(states) + ((clip * frame_count + direction) * 2 + direction) * pitch,
                  .right_stride = 2 * pitch,
                  .out = get_float_data(sums) + (direction * 3 * hidden_size + first_row) * pitch,
                  .out_stride = pitch,
                  .accumulates = true});
      }
    }
  });
  return sums.narrow(2, 0, hidden_size);
}

Tensors backward(const at::Tensor& gradient, const at::Tensor& weight, const at::Tensor& output,
                 const at::Tensor& saved_gates) {
  const int64_t hidden_size = weight.size(2);
  const at::Tensor matrices = pad_to_vector_width(weight);
  const int64_t pitch = matrices.size(2);
  const at::Tensor dinput_projections =
      saved_gates.new_empty({saved_gates.size(0), saved_gates.size(1), 2, 3 * hidden_size});
  const at::Tensor dhidden_projections = at::empty_like(dinput_projections);
  for_each_task(saved_gates.size(0), saved_gates.size(1), [&](const RecurrenceTask& task) {
    const ScratchBuffer dstates(task.clip_count * pitch);
    const ScratchBuffer zeros(hidden_size);
    for (int64_t step = task.frame_count - 1; step >= 0; --step) {
      for (int64_t clip = 0; clip < task.clip_count; ++clip) {
        const int64_t row = task.get_row(clip, step);
        simd_for(
            hidden_size,
            [hidden_size, dout = get_float_data(gradient) + row * hidden_size,
             gate_data = get_float_data(saved_gates) + row * GruCell::kSavedValueCount * hidden_size,
             previous_state = step > 0 ? get_float_data(output) + task.get_row(clip, step - 1) * hidden_size : +zeros,
             din = get_float_data(dinput_projections) + row * 3 * hidden_size,
             dhidden = get_float_data(dhidden_projections) + row * 3 * hidden_size,
             dstate = dstates + clip * pitch](int64_t i) {
              const GruCell cell = GruCell::load(gate_data, i, hidden_size);
              const float dnext_state = dstate[i] + dout[i];
              const GruGates dgates = cell.compute_gate_gradients(dnext_state, previous_state[i]);
              din[i] = dhidden[i] = dgates.reset;
              din[hidden_size + i] = dhidden[hidden_size + i] = dgates.update;
              din[2 * hidden_size + i] = dgates.candidate;
              dhidden[2 * hidden_size + i] = dgates.candidate * cell.gates.reset;
              dstate[i] = dnext_state * cell.gates.update;
            });
      }
      run_gemm({.row_count = task.clip_count,
                .depth = 3 * hidden_size,
                .column_count = pitch,
                .left = get_float_data(dhidden_projections) + task.get_row(0, step) * 3 * hidden_size,
                .left_row_stride = task.frame_count * 6 * hidden_size,
                .right = get_float_data(matrices) + task.direction * 3 * hidden_size * pitch,
                .right_stride = pitch,
                .out = dstates,
                .out_stride = pitch,
                .accumulates = true});
    }
  });
  return {dinput_projections, compute_weight_gradient(dhidden_projections, output),
          dhidden_projections.flatten(0, 1).sum(0)};
}

/// Computes the linear layer as a 1×1 convolution of a single image that has one row for each clip.
at::Tensor project_input(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) {
  const ConvolutionFilter filter{weight.unsqueeze(2).unsqueeze(3), bias};
  return convolve_rows({x.unsqueeze(0).permute({0, 3, 1, 2})}, filter, WithChannelSums::kNo)
      .values.permute({0, 2, 3, 1});
}

}  // namespace

at::Tensor bidirectional_gru(const at::Tensor& x, const BiGruWeights& weights) {
  return run_gru_passes({project_input, forward, backward}, x, weights);
}

}  // namespace sed::cpu
