#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "metrics/scorer.h"

namespace sed {

/// Everything that `sed_dist score` evaluates, indexed by clip. The functions are called from several threads.
struct ScoreInputs {
  std::vector<GroundTruth::Clip> reference_clips;
  std::optional<std::vector<Events>> predictions;
  size_t operating_point_count = 0;
  std::function<std::vector<Events>(size_t index)> get_operating_point;
  std::function<FrameScores(size_t clip)> get_frame_scores;  // null if there are no frame scores
};

Scorer make_scorer(const ScoreInputs& inputs, int thread_count);

}  // namespace sed
