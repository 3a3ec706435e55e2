#pragma once

#include <optional>

#include "stages/pipeline.h"

namespace sed {

/// Prints a table with one row per model and four columns per evaluation dataset, followed by the paths of the run's
/// outputs. Prints nothing if `result` is nullopt.
void print_pipeline_result(const std::optional<PipelineResult>& result);

}  // namespace sed
