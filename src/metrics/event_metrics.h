#pragma once

#include "metrics/counts.h"

namespace sed {

/// Appends one clip's counts for event F1 and error rate to `clip_counts`. Follows sed_eval: a maximum matching, with
/// onsets within 200 ms and offsets within the larger of 200 ms and 20% of the event's duration. Overlapping events are
/// not merged.
void append_event_counts(const GroundTruth& ground_truth, size_t clip_index, const Events& predicted_events,
                         std::vector<ClipClassCounts>& clip_counts);

}  // namespace sed
