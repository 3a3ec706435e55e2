#pragma once

#include <string>

#include "data/corpus.h"
#include "serialization/run_directory.h"

namespace sed {

/// Formats the recordings and hours per dataset, the label counts and event durations per class, and the skipped files
/// and merged events.
std::string format_corpus_summary(const Corpus& corpus, const FrameGrid& grid);

/// Throws an InputError if `write_recording_tables` would refuse to replace a file.
void validate_recording_table_paths(const RunDirectory& run_directory);

/// Writes skipped.tsv, with the reason for each unused recording, and split.tsv, with the split of each used one.
void write_recording_tables(const RunDirectory& run_directory, const Corpus& corpus);

}  // namespace sed
