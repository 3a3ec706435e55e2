#include "export/log_mel_graph.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>

#include <numbers>

#include "base/error.h"
#include "features/log_mel.h"

namespace sed::onnx {
namespace {

/// Maps [frames, fft_samples] to the power spectrum [frames, bins], and also returns the bin count, which may extend
/// past the Nyquist bin. ONNX Runtime's DFT is slower than a small network, so this is one Cooley-Tukey step as two
/// matrix products: a frame is row_count × column_count, and its spectrum is bins_per_row × row_count.
std::pair<Value, int64_t> build_power_spectrum(Graph& graph, const Value& frames, int64_t fft_samples) {
  auto row_count = static_cast<int64_t>(std::sqrt(fft_samples));
  while (fft_samples % row_count != 0) --row_count;
  const int64_t column_count = fft_samples / row_count;
  if (column_count > 4096)
    throw InputError(
        "cannot export features.window_samples = {}: its largest prime factor is too large. Use a power of two",
        fft_samples);
  const int64_t bins_per_row = column_count / 2 + 1;
  const auto make_range = [](int64_t end) { return at::arange(end, at::kDouble); };
  const auto rearrange = [&](const Value& x, const Ints& input_shape, const Ints& permutation,
                             const Ints& output_shape) {
    return graph("Reshape",
                 {graph("Transpose", {graph("Reshape", {x, graph.make_ints(input_shape)})}, {{"perm", permutation}}),
                  graph.make_ints(output_shape)});
  };
  const at::Tensor first_angles =
      make_range(row_count).outer(make_range(row_count)) * (-2 * std::numbers::pi / static_cast<double>(row_count));
  const at::Tensor bin_indices = make_range(bins_per_row) * row_count + make_range(row_count).view({-1, 1, 1});
  const at::Tensor second_angles =
      bin_indices * make_range(column_count).unsqueeze(1) * (-2 * std::numbers::pi / static_cast<double>(fft_samples));
  const at::Tensor first_dft_matrix = at::stack({first_angles.cos(), first_angles.sin()}, 1).flatten(0, 1);
  const at::Tensor second_dft_matrix = at::cat(
      {at::cat({second_angles.cos(), second_angles.sin()}, 2), at::cat({-second_angles.sin(), second_angles.cos()}, 2)},
      1);

  Value x = graph("MatMul", {graph.make_constant(first_dft_matrix.to(at::kFloat)),
                             rearrange(frames, {-1, row_count, column_count}, {1, 0, 2}, {row_count, -1})});
  x = rearrange(x, {row_count, 2, -1, column_count}, {0, 2, 1, 3}, {row_count, -1, 2 * column_count});
  x = graph("MatMul", {x, graph.make_constant(second_dft_matrix.to(at::kFloat))});
  const auto square_component = [&](int64_t start) {
    const Value component =
        graph("Slice", {x, graph.make_ints(start), graph.make_ints(start + bins_per_row), graph.make_ints(2)});
    return graph("Mul", {component, component});
  };
  return {rearrange(graph("Add", {square_component(0), square_component(bins_per_row)}), {row_count, -1, bins_per_row},
                    {1, 2, 0}, {-1, bins_per_row * row_count}),
          bins_per_row * row_count};
}

/// Returns [frames, window_samples]. The clip is reshaped to rows of one hop, so that Gather copies rows instead of
/// single samples.
Value split_into_frames(Graph& graph, const Value& clip, const FeatureSettings& features) {
  const int64_t hop_samples = features.hop_samples;
  const int64_t half_window_samples = features.window_samples / 2;
  const int64_t hops_per_window = (features.window_samples + hop_samples - 1) / hop_samples;
  const int64_t end_padding = (features.get_frame_count() + hops_per_window) * hop_samples -
                              features.get_clip_sample_count() - 2 * half_window_samples;
  const Value padded = graph(
      "Pad", {graph("Pad", {clip, graph.make_ints({half_window_samples, half_window_samples})}, {{"mode", "reflect"}}),
              graph.make_ints({0, end_padding})});
  const Value row_indices =
      graph.make_constant(at::arange(features.get_frame_count()).unsqueeze(1) + at::arange(hops_per_window));
  const Value gathered = graph(
      "Flatten", {graph("Gather", {graph("Reshape", {padded, graph.make_ints({-1, hop_samples})}), row_indices})});
  return graph("Slice", {gathered, graph.make_ints(0), graph.make_ints(features.window_samples), graph.make_ints(1)});
}

}  // namespace

Value build_log_mel(Graph& graph, const Value& clip, const FeatureSettings& features) {
  const LogMel transform(features);
  const int64_t window_samples = features.window_samples;
  Value frames = split_into_frames(graph, clip, features);
  if (transform.is_kaldi()) {
    frames = graph("Sub", {frames, graph("ReduceMean", {frames, graph.make_ints(1)})});
    const Value previous_samples =
        graph("Gather", {frames, graph.make_constant(at::arange(-1, window_samples - 1).relu_())}, {{"axis", 1}});
    frames = graph("Sub", {frames, graph("Mul", {previous_samples, graph.make_float(LogMel::kPreEmphasis)})});
  }
  frames = graph("Mul", {frames, graph.make_constant(at::tensor(transform.window(), at::kDouble).to(at::kFloat))});
  const auto [powers, bin_count] = build_power_spectrum(
      graph, graph("Pad", {frames, graph.make_ints({0, 0, 0, transform.fft_samples() - window_samples})}),
      transform.fft_samples());
  const Value mel = graph("MatMul", {transform.is_kaldi() ? powers : graph("Sqrt", {powers}),
                                     graph.make_constant(transform.make_filterbank(bin_count))});
  const auto [floor, decibels_per_decade, min_decibels, max_decibels] = transform.get_decibel_scale();
  const Value decibels = graph("Mul", {graph("Log", {graph("Max", {mel, graph.make_float(floor)})}),
                                       graph.make_float(decibels_per_decade / std::numbers::ln10)});
  const Value rounded = graph.cast(
      graph.cast(graph("Clip", {decibels, graph.make_float(min_decibels), graph.make_float(max_decibels)}), kHalf),
      kFloat);
  return graph("Unsqueeze", {rounded, graph.make_ints(0)});
}

}  // namespace sed::onnx
