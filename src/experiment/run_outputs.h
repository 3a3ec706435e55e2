#pragma once

#include "serialization/run_directory.h"

namespace sed {

/// Throws an InputError that names the file if the path of the run's model, pseudo-labels, results, ensembles or
/// illustrations holds a file that sed_dist did not write. Call it before any work, and before writing one of them.
void validate_run_outputs(const RunDirectory& run_directory);

/// Moves those of `stale_paths` that exist, in order, to a new subdirectory of superseded/, with a copy of the
/// manifest. A model's ONNX file moves with it. A report.html that sed_dist did not write stays.
void archive_outputs(const RunDirectory& run_directory, const std::vector<fs::path>& stale_paths);

}  // namespace sed
