#pragma once

#include <map>
#include <set>
#include <span>

#include "base/json.h"
#include "base/random.h"
#include "data/clip.h"
#include "data/fingerprint.h"

// Splits are by recording, so a recording's clips stay together.
namespace sed {

/// One recording of a corpus. A skipped recording has no clips.
struct CorpusRecording {
  const Recording* recording;
  const c10::Half* features;
  size_t dataset_index;
  DatasetRole role;
};

/// The recordings of the training datasets that are excluded from training, as indices into the corpus.
struct DataSplit {
  std::set<size_t> held_out;
  std::map<size_t, size_t> duplicates;  // to the index of the test or held-out recording that it duplicates
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DataSplit, held_out, duplicates)

/// Holds out `held_out_fraction` of each strong dataset, with every class in both splits where possible, and excludes
/// from training every near-duplicate of a test or held-out recording.
DataSplit split_recordings(std::span<const CorpusRecording> recordings, const Fingerprinter& fingerprinter,
                           double held_out_fraction, RngKey key);

/// Recomputes the split of a run whose run.json does not store one: only exact duplicates of test recordings are
/// excluded, and the split is not stratified by class.
DataSplit compute_legacy_split(std::span<const CorpusRecording> recordings, double held_out_fraction, RngKey key);

/// One cross-validation fold. Both lists keep the order of the input clips.
struct FoldSplit {
  Clips training_clips;
  Clips validation_clips;
};

/// Assigns one of `fold_count` equal parts of each dataset to validation. The validation part is empty if `fold_count`
/// is 1, and never contains a dataset's only recording.
FoldSplit split_fold(const Clips& clips, int64_t fold_index, int64_t fold_count, RngKey key);

}  // namespace sed
