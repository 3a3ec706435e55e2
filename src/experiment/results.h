#pragma once

#include "experiment/run.h"

// The result files of a run. Each reader throws CorruptFileError if a model in the file lacks the event F1, error rate,
// PSDS1 or PSDS2 of one of the run's evaluation datasets.
namespace sed {

/// Reads the result.json of a stage or a job.
ModelResult read_model_result(const RunContext& run, const fs::path& path);

/// Reads ensembles.json.
EnsembleSelection read_ensembles(const RunContext& run);

/// Collects the results of the finished stages into results.json, and returns them.
RunResults write_results(const RunContext& run);

}  // namespace sed
