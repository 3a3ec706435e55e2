#include "metrics/score_inputs.h"

namespace sed {

Scorer make_scorer(const ScoreInputs& inputs, int thread_count) {
  Scorer scorer(GroundTruth(inputs.reference_clips), thread_count);
  if (inputs.get_frame_scores) scorer.add_frame_scores(inputs.get_frame_scores);
  if (inputs.operating_point_count > 0)
    scorer.add_operating_points(inputs.operating_point_count, inputs.get_operating_point);
  if (inputs.predictions) scorer.add_events(*inputs.predictions);
  return scorer;
}

}  // namespace sed
