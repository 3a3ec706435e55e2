#include "export/detector_graph.h"

#include <ATen/ops/zeros.h>

#include "audio/clip_reader.h"
#include "audio/silence.h"
#include "export/log_mel_graph.h"
#include "export/postprocess_graph.h"
#include "export/trace.h"
#include "inference/ensemble.h"
#include "models/model_file.h"

namespace sed::onnx {
namespace {

/// Splits [samples] into zero-padded [clips, clip_samples], as ClipReader does.
Value split_into_clips(Graph& graph, const Value& waveform, const FeatureSettings& features) {
  const int64_t clip_samples = features.get_clip_sample_count();
  const Value sample_count = graph("Shape", {waveform});
  const Value rounded_up =
      graph("Add", {sample_count, graph.make_int(clip_samples - 1 - get_max_dropped_sample_count(features))});
  const Value clip_count = graph("Max", {graph("Div", {rounded_up, graph.make_int(clip_samples)}), graph.make_int(1)});
  const Value padding = graph("Sub", {graph("Mul", {clip_count, graph.make_int(clip_samples)}), sample_count});
  return graph("Reshape", {graph("Pad", {waveform, graph("Concat", {graph.make_ints(0), padding}, {{"axis", 0}})}),
                           graph.make_ints({-1, clip_samples})});
}

/// Returns `scores`, or zeros if all of `clip` is zero. It multiplies, so that NaN scores stay NaN.
Value mask_silent_clip(Graph& graph, const Value& scores, const Value& clip) {
  const Value has_sound =
      graph("Greater", {graph("ReduceMax", {graph("Abs", {clip})}), graph.make_float(kSilenceTolerance)});
  return graph("Mul", {scores, graph.cast(has_sound, kFloat)});
}

/// Builds the body of the Scan over clips. Scoring one clip at a time keeps every shape static, and activation memory
/// independent of the recording's length.
Subgraph build_clip_subgraph(const std::vector<Network>& members) {
  const ModelSpec& spec = members.front().spec();
  Graph graph("clip");
  const Value clip = graph.add_input("clip", kFloat, {spec.features.get_clip_sample_count()});
  const Value log_mel = build_log_mel(graph, clip, spec.features);
  const at::Tensor example = at::zeros({1, spec.features.get_frame_count(), spec.features.bands}, at::kDouble);
  const Value scores = trace_function(graph, log_mel, example, [&](const at::Tensor& x) {
    Tensors member_scores;
    for (const Network& member : members) member_scores.push_back(member.compute_frame_scores(member(x, {})));
    return compute_ensemble_mean(member_scores);
  });
  const int64_t frame_count = spec.get_frame_grid().frames_per_clip;
  const Value masked = mask_silent_clip(graph, graph("Squeeze", {scores, graph.make_ints(0)}), clip);
  graph.add_output("clip_scores", build_box_scores(graph, masked, frame_count, spec.get_class_rules()), kFloat,
                   {frame_count, std::ssize(spec.classes)});
  return graph.to_proto();
}

/// Returns the onset in seconds of each of `frame_indices`, rounded to milliseconds and clamped to the recording's
/// duration, as the event decoder does.
Value build_frame_onsets(Graph& graph, const Value& frame_indices, const Value& waveform, const ModelSpec& spec) {
  const FrameGrid grid = spec.get_frame_grid();
  const auto make_double = [&](double number) { return graph.make_float(number, at::kDouble); };
  const auto compute_offset = [&](const char* op_type, double seconds) {
    return graph("Mul", {graph.cast(graph(op_type, {frame_indices, graph.make_int(grid.frames_per_clip)}), kDouble),
                         make_double(seconds)});
  };
  const auto to_milliseconds = [&](const Value& seconds, double rounding_offset) {
    return graph("Floor", {graph("Add", {graph("Mul", {seconds, make_double(1000)}), make_double(rounding_offset)})});
  };
  const Value starts =
      graph("Add", {compute_offset("Div", grid.clip_seconds), compute_offset("Mod", grid.frame_seconds)});
  const Value duration = graph("Div", {graph.cast(graph("Size", {waveform}), kDouble),
                                       make_double(static_cast<double>(spec.features.sample_rate))});
  return graph("Div",
               {graph("Min", {to_milliseconds(starts, 0.5), to_milliseconds(duration, 1e-6)}), make_double(1000)});
}

}  // namespace

std::string export_model(const std::vector<Network>& members) {
  const ModelSpec& spec = members.front().spec();
  const int64_t class_count = std::ssize(spec.classes);
  Graph graph("detector");
  const Value waveform = graph.add_input("waveform", kFloat, {"samples"});
  const Value scores_by_clip = graph("Scan", {split_into_clips(graph, waveform, spec.features)},
                                     {{"body", build_clip_subgraph(members)}, {"num_scan_inputs", 1}});
  const Value scores = graph("Reshape", {scores_by_clip, graph.make_ints({-1, class_count})});
  const Value frame_count = graph("Gather", {graph("Shape", {scores}), graph.make_int(0)});

  const Value frame_boundaries =
      build_frame_onsets(graph, graph.make_arange(graph("Add", {frame_count, graph.make_int(1)})), waveform, spec);
  const Value onsets = graph("Slice", {frame_boundaries, graph.make_ints(0), graph.make_ints(-1)});
  const Value offsets = graph("Slice", {frame_boundaries, graph.make_ints(1), graph.make_ints(INT64_MAX)});
  const auto remove_padding = [&, is_unpadded = graph("Less", {onsets, offsets})](const Value& frame_values) {
    return graph("Compress", {frame_values, is_unpadded}, {{"axis", 0}});
  };
  // Clamping the log-mels would hide a non-finite sample. This term is NaN if there is one, and 0 otherwise.
  const Value nan_or_zero = graph("ReduceSum", {graph("Sub", {waveform, waveform})});
  const Value filtered = build_median_filters(graph, scores, frame_count, spec.get_class_rules());
  graph.add_output("scores", remove_padding(graph("Add", {filtered, nan_or_zero})), kFloat, {"frames", class_count});
  graph.add_output("onsets", remove_padding(onsets), kDouble, {"frames"});
  graph.add_output("offsets", remove_padding(offsets), kDouble, {"frames"});
  return serialize_model(graph, make_model_metadata(spec, members.size()));
}

}  // namespace sed::onnx
