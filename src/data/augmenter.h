#pragma once

#include "base/random.h"
#include "data/batch.h"

namespace sed {

/// Applies mixup, time stretch, FilterAugment, time and frequency shift, and SpecAugment, in that order, on the
/// training device. A clip's augmentation is a pure function of the RNG key, the step and the clip's index in the
/// global batch.
struct Augmenter {
  AugmentationFlags enabled;
  AugmentSettings settings;
  RngKey rng_key{0};

  /// Loads and augments this rank's slice of `clips`, the global batch of `step`.
  [[nodiscard]] Batch load_augmented_batch(const BatchLoader& loader, const Clips& clips, int64_t step, int rank,
                                           int rank_count) const;
};

}  // namespace sed
