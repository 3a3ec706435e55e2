#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/execution_context.h"

namespace sed {

struct ExplainRequest {
  std::vector<std::string> model_paths;  // model files or run directories
  std::vector<std::string> audio_paths;
  std::string label;  // class to explain; if empty, that of the first reference event, or the first model's top class
  std::string reference_path;          // optional path of the reference events: a table or a label file
  double time_seconds = 0;             // selects the clip that contains this time
  std::optional<int64_t> block_index;  // zero-based index of the convolutional block; default: the last
  std::string output_path = "explain.html";
};

/// The fractions of a Grad-CAM map's sum and of its frames that lie inside the reference events of its class.
struct EventOverlap {
  double mass_fraction = 0;
  double time_fraction = 0;
};

/// The statistics of one Grad-CAM map.
struct ExplanationResult {
  std::string filename;
  std::string model_name;
  std::string label;
  double peak_score = 0;
  std::optional<EventOverlap> overlap;  // nullopt without reference events
};

/// Writes a page of Grad-CAM maps, with a row for each recording and a column for each model. Returns one result for
/// each map.
std::vector<ExplanationResult> write_explanation(const ExecutionContext& context, const ExplainRequest& request);

}  // namespace sed
