#include "metrics/scorer.h"

#include <numeric>

#include "base/random.h"
#include "postprocess/event_decoder.h"
#include "support/support.h"

namespace sed {
namespace {

Metrics score_single_clip(const Events& reference_events, const Events& predicted) {
  Scorer scorer(GroundTruth({{.events = reference_events}}), 1);
  scorer.add_events({predicted});
  return scorer.compute_metrics();
}

TEST(Scorer, SubstitutionCountsAsOneMicroError) {
  const Metrics metrics = score_single_clip({{1, 2, "cat"}, {4, 5, "dog"}}, {{1, 2, "cat"}, {4, 5, "cat"}});
  EXPECT_EQ(metrics.get_value(Metric::kErrorRateMacro), 1);
  EXPECT_EQ(metrics.get_value(Metric::kErrorRateMicro), 0.5);
}

TEST(Scorer, OffsetCollarScalesWithEventDuration) {
  EXPECT_EQ(score_single_clip({{0, 5, "a"}}, {{0.19, 5.9, "a"}}).get_value(Metric::kEventF1Macro), 1);
  EXPECT_EQ(score_single_clip({{0, 5, "a"}}, {{0.19, 6.1, "a"}}).get_value(Metric::kEventF1Macro), 0);
  EXPECT_EQ(score_single_clip({{0, 5, "a"}}, {{0.21, 5, "a"}}).get_value(Metric::kEventF1Macro), 0);
  EXPECT_EQ(score_single_clip({{0, 0.5, "a"}}, {{0, 0.69, "a"}}).get_value(Metric::kEventF1Macro), 1);
}

TEST(Scorer, MatchingEqualsBruteForceMaximum) {
  for (int seed = 0; seed < 200; ++seed) {
    const auto make_overlapping_events = [&](const char* key_name) {
      Events events;
      for (int i = 0; i < 5; ++i) {
        const RngKey key = RngKey(seed) / key_name / i;
        events.push_back({key.uniform(0, 0.45), (key / 1).uniform(0.5, 0.95), "a"});
      }
      return events;
    };
    const Events reference_events = make_overlapping_events("reference");
    const Events predicted = make_overlapping_events("predicted");
    std::array permutation = {0, 1, 2, 3, 4};
    int max_match_count = 0;
    do {
      int match_count = 0;
      for (int i = 0; i < 5; ++i) {
        const Event& prediction = predicted[permutation.at(i)];
        const double max_error_seconds =
            std::max(std::abs(reference_events[i].onset_seconds - prediction.onset_seconds),
                     std::abs(reference_events[i].offset_seconds - prediction.offset_seconds));
        match_count += max_error_seconds <= 0.2 ? 1 : 0;
      }
      max_match_count = std::max(max_match_count, match_count);
    } while (std::ranges::next_permutation(permutation).found);
    ASSERT_EQ(score_single_clip(reference_events, predicted).get_value(Metric::kEventF1Micro), max_match_count / 5.0)
        << "seed " << seed;
  }
}

TEST(Scorer, MatchesLongChainsAndRejectsExcessiveDuplicates) {
  Events reference_events;
  Events predicted;
  for (int i = 100'000; i > 0; --i) {  // in this order, greedy matching leaves the last event unmatched
    reference_events.push_back({i * 0.25, i * 0.25 + 0.5, "a"});
    predicted.insert(predicted.end(), {(100'001 - i) * 0.25 + 0.125, (100'001 - i) * 0.25 + 0.625, "a"});
  }
  EXPECT_EQ(score_single_clip(reference_events, predicted).get_value(Metric::kEventF1Macro), 1);
  const Events duplicates(10'000, {1, 2, "a"});
  EXPECT_THAT(capture_input_error([&] { score_single_clip(duplicates, duplicates); }),
              HasSubstr("Check for duplicate rows"));
}

TEST(Scorer, ThresholdedScoresMatchOperatingPointTables) {
  std::vector<GroundTruth::Clip> reference_clips;
  std::vector<FrameScores> scores;
  for (int clip = 0; clip < 20; ++clip) {
    const double onset = RngKey(clip).uniform(0, 10);
    reference_clips.push_back(
        {.events = {{onset, onset + 6.3, "a"}, {15 - onset, 20.3 - onset, "b"}}, .duration_seconds = 200});
    FrameScores& clip_scores = scores.emplace_back(StringList{"a", "b"}, std::vector<double>{0});
    for (int frame = 0; frame < 20; ++frame) {
      clip_scores.edges_seconds.push_back(frame + 1);
      for (const Event& event : reference_clips.back().events) {
        const bool is_active = frame >= event.onset_seconds && frame < event.offset_seconds;
        clip_scores.values.push_back(
            std::round((RngKey(clip) / frame / event.label).uniform(0, 70) + (is_active ? 30 : 0)) / 100);
      }
    }
  }
  Scorer frame_scorer(GroundTruth(reference_clips), 2);
  frame_scorer.add_frame_scores([&](size_t clip) { return scores[clip]; });
  Scorer table_scorer(GroundTruth(reference_clips), 2);
  table_scorer.add_operating_points(50, [&](size_t index) {
    std::vector<Events> predicted;
    for (const FrameScores& clip_scores : scores) {
      std::vector<float> active(clip_scores.values.size());
      std::ranges::transform(clip_scores.values, active.begin(),
                             [&](double value) { return value > static_cast<double>(2 * index + 1) / 100 ? 1 : 0; });
      predicted.push_back(EventDecoder({20, 1, 20}, clip_scores.classes,
                                       std::vector(clip_scores.classes.size(), EventRule{.median_frames = 1}))
                              .push_frames(active, 20, true)
                              .events);
    }
    return predicted;
  });
  for (const Metric metric : {Metric::kPsds, Metric::kPsdsCt, Metric::kPsds1, Metric::kPsds2}) {
    EXPECT_GT(table_scorer.compute_metrics().get_value(metric), 0) << get_metric_name(metric);
    EXPECT_NEAR(frame_scorer.compute_metrics().psds_at_50_thresholds.at(metric),
                table_scorer.compute_metrics().get_value(metric), 1e-12)
        << get_metric_name(metric);
  }
  EXPECT_GT(frame_scorer.compute_metrics().get_value(Metric::kPsds),
            table_scorer.compute_metrics().get_value(Metric::kPsds));
}

// Each clip has one event that is detected or missed, so the error rate is a binomial proportion.
TEST(Scorer, BootstrapIntervalMatchesBinomialInterval) {
  std::vector<Events> predicted(400);
  std::fill_n(predicted.begin(), 300, Events{{1, 2, "a"}});
  const auto compute_intervals = [&](int thread_count) {
    Scorer scorer(GroundTruth(std::vector<GroundTruth::Clip>(400, {.events = {{1, 2, "a"}}})), thread_count);
    scorer.add_events(predicted);
    return scorer.compute_confidence_intervals(2000, 0);
  };
  const double half_width = 1.96 * std::sqrt(0.25 * 0.75 / 400);
  EXPECT_NEAR(compute_intervals(1).at(Metric::kErrorRateMacro).lower, 0.25 - half_width, 0.005);
  EXPECT_NEAR(compute_intervals(1).at(Metric::kErrorRateMacro).upper, 0.25 + half_width, 0.005);
  EXPECT_EQ(compute_intervals(3), compute_intervals(1));
}

}  // namespace
}  // namespace sed
