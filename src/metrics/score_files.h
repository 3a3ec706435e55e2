#pragma once

#include <cstdint>
#include <string>

#include "config/settings.h"
#include "metrics/bootstrap.h"

namespace sed {

/// The options of `sed_dist score`. Every path except `reference` may be empty.
struct ScoreRequest {
  std::string reference;         // strong labels: a table, or a directory of label files
  std::string predictions;       // predicted events: a table, or a directory of label files
  std::string durations;         // a table of filename and duration
  std::string operating_points;  // a directory with one table of predictions for each threshold
  std::string scores;            // a directory with one table of frame scores for each clip
  int resample_count = 0;        // bootstrap resamples; 0: no confidence intervals
  uint64_t seed = 0;
  ColumnNames reference_columns;
  ColumnNames prediction_columns;  // also applies to the operating point tables
  LabelRules label_rules;
};

struct ScoreResult {
  Metrics metrics;
  std::optional<BootstrapResult> bootstrap;  // nullopt if `resample_count` is 0
};

void to_json(Json& json, const ScoreResult& result);

/// Scores the files in `request`. Logs a warning for clips and classes that do not match the reference.
ScoreResult score_files(const ScoreRequest& request);

}  // namespace sed
