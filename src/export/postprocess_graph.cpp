#include "export/postprocess_graph.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/full.h>
#include <ATen/ops/tensor.h>

#include <set>

#include "postprocess/event_boxes.h"

namespace sed::onnx {
namespace {

template <class Number>
at::Tensor collect_rule_field(const std::vector<EventRule>& rules, Number EventRule::* field) {
  std::vector<Number> values;
  values.reserve(rules.size());
  for (const EventRule& rule : rules) values.push_back(rule.*field);
  return at::tensor(values).to(std::is_integral_v<Number> ? at::kLong : at::kFloat);
}

/// Splits each class's frames into segments: the maximal runs of equal values in a binary mask.
class SegmentReducer {
 public:
  SegmentReducer(Graph& graph, const Value& mask, int64_t frame_count, int64_t class_count)
      : graph_(graph), table_shape_{frame_count + 3, class_count} {
    const Value previous_mask = graph("Pad", {mask, graph.make_ints({1, 0, -1, 0})});
    const Value changes = graph.cast(graph("Abs", {graph("Sub", {mask, previous_mask})}), kInt64);
    segment_indices_ = graph("Add", {graph("CumSum", {changes, graph.make_int(0)}), graph.make_int(1)});
  }

  /// For each frame, reduces `x` over the segment at `segment_offset` from the frame's segment. Returns `initial_value`
  /// where that segment does not exist.
  Value reduce_segments(const Value& x, const char* reduction, double initial_value, int64_t segment_offset = 0) {
    const Value table =
        graph_("ScatterElements",
               {graph_.make_constant(at::full(table_shape_, initial_value, at::kFloat)), segment_indices_, x},
               {{"reduction", reduction}});
    return graph_("GatherElements", {table, graph_("Add", {segment_indices_, graph_.make_int(segment_offset)})});
  }

 private:
  Graph& graph_;
  Ints table_shape_;
  Value segment_indices_;
};

/// Median-filters `scores` along time, with reflection at both ends.
Value build_median_filter(Graph& graph, const Value& scores, const Value& frame_count, int64_t window_frames) {
  const int64_t radius = window_frames / 2;
  const Value period = graph("Mul", {frame_count, graph.make_int(2)});
  const Value window_indices = graph("Add", {graph("Unsqueeze", {graph.make_arange(frame_count), graph.make_ints(-1)}),
                                             graph.make_constant(at::arange(-radius, radius + 1))});
  const Value wrapped = graph("Mod", {window_indices, period});
  const Value reflected = graph("Min", {wrapped, graph("Sub", {graph("Sub", {period, graph.make_int(1)}), wrapped})});
  const Value top_scores =
      graph("TopK", {graph("Gather", {scores, reflected}), graph.make_ints(radius + 1)}, {{"axis", 1}});
  return graph("Gather", {top_scores, graph.make_int(radius)}, {{"axis", 1}});
}

}  // namespace

Value build_box_scores(Graph& graph, const Value& scores, int64_t frame_count, const std::vector<EventRule>& rules) {
  const at::Tensor box_frames = collect_rule_field(rules, &EventRule::box_frames);
  if (!box_frames.any().item<bool>()) return scores;
  const auto make_greater_mask = [&](const Value& a, const Value& b) {
    return graph.cast(graph("Greater", {a, b}), kFloat);
  };
  const Value padded_scores = graph("Pad", {scores, graph.make_ints({1, 0, 1, 0})});
  const auto shift_scores = [&](const at::Tensor& offsets) {
    return graph("GatherElements",
                 {padded_scores,
                  graph.make_constant((at::arange(frame_count).unsqueeze(1) + offsets + 1).clamp(0, frame_count + 1))});
  };
  const Value neighbour_sum = graph("Add", {shift_scores(-box_frames), shift_scores(box_frames)});
  const Value candidate_mask = make_greater_mask(graph("Add", {scores, scores}),
                                                 graph("Add", {neighbour_sum, graph.make_float(kMinStepFilterDrop)}));

  SegmentReducer segments(graph, candidate_mask, frame_count, std::ssize(rules));
  const Value previous_max = segments.reduce_segments(scores, "max", 0, -1);
  const Value next_max = segments.reduce_segments(scores, "max", 0, 1);
  const Value merge_limit = graph("Mul", {segments.reduce_segments(scores, "min", 1),
                                          graph.make_constant(collect_rule_field(rules, &EventRule::merge_ratio))});
  const Value merged_gap_mask =
      graph("Mul", {make_greater_mask(graph("Min", {previous_max, next_max}), graph.make_float(0)),
                    make_greater_mask(merge_limit, graph("Max", {previous_max, next_max}))});
  const Value box_mask = graph("Max", {candidate_mask, merged_gap_mask});

  SegmentReducer boxes(graph, box_mask, frame_count, std::ssize(rules));
  const Value box_means =
      graph("Div", {boxes.reduce_segments(graph("Mul", {scores, box_mask}), "add", 0),
                    graph("Max", {boxes.reduce_segments(box_mask, "add", 0), graph.make_float(1)})});
  return graph("Where", {graph("Greater", {graph.make_constant(box_frames), graph.make_int(0)}), box_means, scores});
}

Value build_median_filters(Graph& graph, const Value& scores, const Value& frame_count,
                           const std::vector<EventRule>& rules) {
  const Value class_lengths = graph.make_constant(collect_rule_field(rules, &EventRule::median_frames));
  std::set<int64_t> applied_lengths = {1};
  Value filtered = scores;
  for (const EventRule& rule : rules) {
    if (!applied_lengths.insert(rule.median_frames).second) continue;
    filtered = graph("Where", {graph("Equal", {class_lengths, graph.make_int(rule.median_frames)}),
                               build_median_filter(graph, scores, frame_count, rule.median_frames), filtered});
  }
  return filtered;
}

}  // namespace sed::onnx
