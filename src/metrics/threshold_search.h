#pragma once

#include "config/settings.h"
#include "metrics/ground_truth.h"

namespace sed {

/// Returns the rule for each class that maximises event F1. `scores` holds one [frames, classes] array per recording.
/// The objective of a class with few events is regularised towards the macro F1. If no rule detects any event, the
/// result is `fallback_rule`.
std::vector<EventRule> tune_event_rules(const GroundTruth& ground_truth,
                                        const std::vector<std::span<const float>>& scores, const FrameGrid& grid,
                                        const std::vector<std::string>& classes, const EventRule& fallback_rule,
                                        int thread_count);

}  // namespace sed
