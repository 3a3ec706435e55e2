#pragma once

#include "data/preprocess.h"
#include "serialization/run_directory.h"

namespace sed {

/// Returns the decoding policy that the run in `run_directory` began with, so that its data does not change on resume.
/// Removes from `datasets` the files that the run's decoder version did not list.
DecodingPolicy restore_decoding_policy(const RunDirectory& run_directory, std::vector<AnnotatedDataset>& datasets);

}  // namespace sed
