#pragma once

#include "metrics/counts.h"

namespace sed {

/// Appends one clip's counts for segment F1 to `clip_counts`. As in sed_eval, a class is active in each one-second
/// segment that overlaps one of its events.
void append_segment_counts(const GroundTruth& ground_truth, size_t clip_index, const Events& predicted_events,
                           std::vector<ClipClassCounts>& clip_counts);

}  // namespace sed
