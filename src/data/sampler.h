#pragma once

#include <array>

#include "base/random.h"
#include "config/settings.h"
#include "data/clip.h"

namespace sed {

/// Selects the clips of each step as a pure function of the RNG key and the step. Each role cycles through its clips
/// independently, and is reshuffled on every pass.
class BatchSampler {
 public:
  /// A role without clips is omitted from the batch. Throws InputError if a batch would have no labelled clip.
  BatchSampler(const Clips& clips, const BatchSettings& batch_settings, RngKey key);

  /// Returns the global batch of the 1-based `step`: strong, then weak, then unlabelled clips.
  [[nodiscard]] Clips sample_batch(int64_t step) const;

  [[nodiscard]] int64_t get_batch_size() const;

  /// Returns `configured_step_count` if positive, and otherwise the number of steps in the shortest pass over a
  /// labelled role (at least 1).
  [[nodiscard]] int64_t get_steps_per_epoch(int64_t configured_step_count) const;

 private:
  struct Pool {
    Clips clips;
    int64_t clips_per_batch;
  };

  std::array<Pool, 3> pools_;
  RngKey key_;
};

}  // namespace sed
