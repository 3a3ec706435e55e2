#include "metrics/bootstrap.h"

#include "base/random.h"
#include "support/support.h"

namespace sed {
namespace {

/// Returns recordings with an event about every 5 s. A third of the predictions fall outside the 0.2 s collar.
ScoreInputs make_long_recordings(int recording_count, double duration_seconds, RngKey key) {
  ScoreInputs inputs;
  std::vector<Events> predicted(recording_count);
  for (int recording = 0; recording < recording_count; ++recording) {
    GroundTruth::Clip& reference_clip = inputs.reference_clips.emplace_back(Events(), duration_seconds);
    for (int index = 1; 5 * (index + 1) <= duration_seconds; ++index) {
      const RngKey event_key = key / recording / index;
      const double onset = 5 * index + event_key.uniform(-2, 2);
      const double length = (event_key / "length").uniform(0.05, 2);
      const double error = (event_key / "error").uniform(-0.3, 0.3);
      const std::string label = index % 2 == 0 ? "cat" : "dog";
      reference_clip.events.push_back({onset, onset + length, label});
      predicted[recording].push_back({onset + error, onset + length + error, label});
    }
  }
  inputs.predictions = predicted;
  inputs.operating_point_count = 1;
  inputs.get_operating_point = [predicted](size_t) { return std::vector(predicted); };
  return inputs;
}

BootstrapResult run_bootstrap(const ScoreInputs& inputs) {
  return compute_bootstrap(inputs, make_scorer(inputs, 1), 100, 0);
}

TEST(Bootstrap, SplittingIntoBlocksPreservesMetrics) {
  for (int seed = 0; seed < 20; ++seed) {
    const ScoreInputs inputs = make_long_recordings(1 + seed % 3, 200.5, RngKey(seed));
    const Metrics expected = make_scorer(inputs, 1).compute_metrics();
    const Metrics actual = make_scorer(split_into_blocks(inputs), 1).compute_metrics();
    EXPECT_GT(actual.clip_count, 10);
    for (const Metric metric : {Metric::kEventF1Macro, Metric::kErrorRateMacro, Metric::kSegmentF1Macro,
                                Metric::kIntersectionF1Macro, Metric::kPsds})
      EXPECT_NEAR(actual.get_value(metric), expected.get_value(metric), 1e-9)
          << get_metric_name(metric) << ", seed " << seed;
  }
}

TEST(Bootstrap, SplittingFrameScoresIntoBlocksPreservesPsds) {
  ScoreInputs inputs{.reference_clips = make_long_recordings(1, 600, RngKey(0)).reference_clips};
  inputs.get_frame_scores = [&](size_t) {
    FrameScores scores{.classes = {"cat", "dog"}, .edges_seconds = {0}};
    for (int frame = 1; frame <= 9375; ++frame) scores.edges_seconds.push_back(frame * 0.064);
    scores.values.resize(2 * scores.get_frame_count());
    for (const auto& [onset, offset, label] : inputs.reference_clips[0].events) {
      for (auto frame = static_cast<size_t>(onset / 0.064); scores.edges_seconds[frame] < offset; ++frame)
        scores.values[2 * frame + (label == "cat" ? 0 : 1)] = 1;
    }
    return scores;
  };
  EXPECT_NEAR(make_scorer(split_into_blocks(inputs), 1).compute_metrics().get_value(Metric::kPsds1),
              make_scorer(inputs, 1).compute_metrics().get_value(Metric::kPsds1), 1e-9);
}

TEST(Bootstrap, SingleLongRecordingGivesBinomialInterval) {
  const ScoreInputs inputs = make_long_recordings(1, 1000, RngKey(0));
  const BootstrapResult result = run_bootstrap(inputs);
  const double score = make_scorer(inputs, 1).compute_metrics().get_value(Metric::kEventF1Micro);
  EXPECT_EQ(result.unit, BootstrapUnit::kBlocks);
  const double half_width = 1.96 * std::sqrt(2.0 / 9 / 199);  // 95% binomial interval for 199 events with p = 1/3
  EXPECT_NEAR(result.intervals.at(Metric::kEventF1Micro).lower, score - half_width, 0.03);
  EXPECT_NEAR(result.intervals.at(Metric::kEventF1Micro).upper, score + half_width, 0.03);
  EXPECT_EQ(run_bootstrap(make_long_recordings(30, 30, RngKey(0))).unit, BootstrapUnit::kClips);
}

TEST(Bootstrap, NeverReturnsZeroWidthInterval) {
  EXPECT_THAT(capture_input_error([] { run_bootstrap(make_long_recordings(2, 10, RngKey(0))); }),
              HasSubstr("at least 5 recordings"));
  ScoreInputs inputs = make_long_recordings(1, 300, RngKey(0));
  inputs.get_operating_point = [](size_t) { return std::vector<Events>(1); };
  const ConfidenceIntervals intervals = run_bootstrap(inputs).intervals;
  EXPECT_TRUE(intervals.contains(Metric::kEventF1Macro));
  EXPECT_FALSE(intervals.contains(Metric::kPsds));
  inputs.predictions = {inputs.reference_clips[0].events};
  EXPECT_THAT(capture_input_error([&] { run_bootstrap(inputs); }), HasSubstr("cannot estimate an interval"));
}

}  // namespace
}  // namespace sed
