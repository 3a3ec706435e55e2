#pragma once

#include <cstdint>

#include "metrics/score_inputs.h"

namespace sed {

/// Cuts long clips into blocks of time, each of which becomes a clip. A cut lies on a whole second, away from every
/// reference event and prediction, so the F1s and error rates of the result equal those of `inputs`.
/// Operating points and frame scores are split at the cuts.
ScoreInputs split_into_blocks(const ScoreInputs& inputs);

enum class BootstrapUnit : uint8_t { kClips, kBlocks };

struct BootstrapResult {
  ConfidenceIntervals intervals;
  BootstrapUnit unit = BootstrapUnit::kClips;  // what was resampled
  int64_t unit_count = 0;
};

/// Returns 95% confidence intervals from resampling the clips, or blocks of time if few clips have events.
/// `scorer` was made from `inputs`. A metric with a zero-width interval is omitted, with a warning.
/// Throws if there is too little data to resample, or if every interval has zero width.
BootstrapResult compute_bootstrap(const ScoreInputs& inputs, const Scorer& scorer, int resample_count, uint64_t seed);

}  // namespace sed
