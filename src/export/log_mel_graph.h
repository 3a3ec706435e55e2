#pragma once

#include "config/settings.h"
#include "export/onnx_graph.h"

namespace sed::onnx {

/// Adds the nodes that compute `LogMel` for `clip` [samples]. Returns [1, frames, mel_bins], rounded to fp16 as in a
/// shard.
Value build_log_mel(Graph& graph, const Value& clip, const FeatureSettings& features);

}  // namespace sed::onnx
