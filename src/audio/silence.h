#pragma once

#include <span>
#include <vector>

#include "annotations/interval.h"

namespace sed {

/// The largest amplitude variation in digital silence: above a resampler's rounding error, below the log-mel floor.
inline constexpr float kSilenceTolerance = 1e-6F;

/// Returns the runs of digital silence (constant samples) in `samples` that last a second or more, or span all of it.
/// Shorter runs may be pauses within an event. Times are relative to the first sample.
std::vector<Interval> find_digital_silence(std::span<const float> samples, double sample_rate);

}  // namespace sed
