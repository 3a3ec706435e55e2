#pragma once

#include "data/corpus.h"

namespace sed {

/// Returns {rule} if `rule.median_frames` is set. Otherwise returns one rule per class, with the default median length,
/// reduced to the largest odd length that fits in the class's 10th-percentile event duration.
std::vector<EventRule> fit_median_lengths(const EventRule& rule, const Corpus& corpus, const FrameGrid& grid);

}  // namespace sed
