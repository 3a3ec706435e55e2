#pragma once

#include "models/network.h"
#include "serialization/run_directory.h"

// Initialisation of the stage 1 student: from random weights, a pretrained backbone, or a sed_dist model.
namespace sed {

/// With `stage1.init`, copies that model's feature and architecture settings into `settings`. Throws InputError if one
/// of the --set `overrides` conflicts with them, or if a pretrained file that the run still needs is invalid.
void apply_pretrained_config(Settings& settings, const std::vector<std::string>& overrides,
                             const RunDirectory& run_directory);

/// Applies Xavier initialisation, and then loads `stage1.init` or `stage1.backbone` if either is set.
void initialise_student(const Network& student, const Settings& settings);

}  // namespace sed
