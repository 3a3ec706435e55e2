#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "annotations/labels.h"

namespace sed {

/// Reads every file of strong labels below `directory`. Other files are reported in `omissions`.
LabelSet read_label_directory(const std::filesystem::path& directory, ClassVocabulary& vocabulary,
                              const LabelOptions& options);

/// Reads the label files below `directory` that are named after one of `recordings`. Throws if there is none.
/// Every other .txt file gives an annotation without events, so that its recording is reported as missing. If that
/// file is not in a label format, the annotation's name is added to `non_label_files`.
LabelSet read_recording_labels(const std::filesystem::path& directory, const std::vector<std::string>& recordings,
                               ClassVocabulary& vocabulary, const LabelOptions& options,
                               std::set<std::string>& non_label_files);

}  // namespace sed
