#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/shard.h"
#include "data/sources.h"

namespace sed {

/// One network input: a short recording, or one window of a long recording. The Corpus owns the data pointed to.
struct Clip {
  const c10::Half* features;  // [frames, bands]
  const Recording* recording;
  int64_t index_in_recording;
  size_t dataset_index;
  DatasetRole role;
  int64_t pseudo_label_row = -1;  // for weak and unlabelled clips
};

using Clips = std::vector<Clip>;

/// A strongly labelled dataset on which models are evaluated.
struct EvaluationDataset {
  std::string name;
  Clips clips;  // the clips of each recording are contiguous
};

/// Clip counts per training role.
struct RoleCounts {
  int64_t strong = 0;
  int64_t weak = 0;
  int64_t unlabelled = 0;

  [[nodiscard]] int64_t get_total() const { return strong + weak + unlabelled; }
};

}  // namespace sed
