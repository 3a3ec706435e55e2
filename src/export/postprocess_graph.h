#pragma once

#include "config/settings.h"
#include "export/onnx_graph.h"

// The event decoder's post-processing as ONNX nodes. Scores are [frames, classes], and `rules` has one entry per class.
namespace sed::onnx {

/// Replaces one clip's scores with their means over sound event bounding boxes, for classes with `box_frames` > 0.
Value build_box_scores(Graph& graph, const Value& scores, int64_t frame_count, const std::vector<EventRule>& rules);

/// Applies each class's median filter to the scores of a whole recording.
Value build_median_filters(Graph& graph, const Value& scores, const Value& frame_count,
                           const std::vector<EventRule>& rules);

}  // namespace sed::onnx
