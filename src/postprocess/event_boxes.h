#pragma once

#include <span>
#include <vector>

#include "config/settings.h"

namespace sed {

/// The step filter's output counts as decreasing only if its sum drops by more than this value. Otherwise rounding
/// errors would create boxes where the scores are constant, as in silence.
constexpr float kMinStepFilterDrop = 1e-3F;

/// Computes change-point sound event bounding boxes (cSEBBs; Ebbers et al., 2024) for one class in one clip. Returns
/// the box's mean score for each frame inside a box, and 0 for other frames. A threshold then decides whether an event
/// is detected, but not its extent.
std::vector<float> compute_box_scores(std::span<const float> scores, const EventRule& rule);

}  // namespace sed
