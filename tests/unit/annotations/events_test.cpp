#include "annotations/events.h"

#include <numeric>

#include "base/random.h"
#include "postprocess/event_boxes.h"
#include "postprocess/event_decoder.h"
#include "support/support.h"

namespace sed {
namespace {

constexpr FrameGrid kEventGrid{.frames_per_clip = 10, .frame_seconds = 0.1, .clip_seconds = 1};

/// Decodes the scores of one class in chunks of `chunk_frame_count` frames.
Events decode_in_chunks(std::span<const float> scores, double duration_seconds, const EventRule& rule,
                        size_t chunk_frame_count) {
  EventDecoder decoder(kEventGrid, {"a"}, {rule});
  Events events;
  for (bool is_last = false; !is_last; scores = scores.subspan(std::min(chunk_frame_count, scores.size()))) {
    is_last = scores.empty();
    std::ranges::copy(
        decoder.push_frames(scores.first(std::min(chunk_frame_count, scores.size())), duration_seconds, is_last).events,
        std::back_inserter(events));
  }
  return events;
}

TEST(Events, EncodeToFramesOfRequestedClip) {
  std::vector<float> targets(20);
  encode_events({{0.2, 1.24, "b"}, {1.66, 99, "a"}, {0, 0.9, "a"}}, 1, kEventGrid, {"a", "b"}, targets);
  EXPECT_THAT(targets, ElementsAre(0, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0, 1, 0));
}

TEST(Events, ShorterThanAFrameMarkOneFrame) {
  constexpr FrameGrid kGridWithGap{.frames_per_clip = 10, .frame_seconds = 0.095, .clip_seconds = 1};
  for (int seed = 0; seed < 500; ++seed) {
    const double onset = seed < 3 ? seed : RngKey(seed).uniform(0, 3);
    const double length = seed % 2 == 0 ? 0 : (RngKey(seed) / "length").uniform(0, 0.04);
    std::vector<float> targets(30);
    for (int64_t clip = 0; clip < 3; ++clip)
      encode_events({{onset, onset + length, "a"}}, clip, kGridWithGap, {"a"},
                    std::span(targets).subspan(10 * clip, 10));
    ASSERT_EQ(std::ranges::count(targets, 1), 1) << onset << " + " << length;
    const double start = kGridWithGap.get_onset_seconds(std::ranges::find(targets, 1) - targets.begin());
    EXPECT_NEAR(start + 0.0475, onset, 0.1);
  }
}

TEST(Events, SpanClipBoundariesAndAreClampedToDuration) {
  std::vector<float> scores(30);
  std::fill(&scores[7], &scores[13], 0.9F);
  std::fill(&scores[21], &scores[25], 0.9F);
  std::fill(&scores[27], &scores[29], 0.9F);
  EXPECT_THAT(decode_in_chunks(scores, 2.3456, {.median_frames = 1}, 10),
              ElementsAre(Event{0.7, 1.3, "a"}, Event{2.1, 2.345, "a"}));
}

TEST(Events, MatchThresholdedReferenceMedianFilter) {
  for (int seed = 0; seed < 200; ++seed) {
    std::vector<float> scores(10);
    for (int i = 0; i < 10; ++i) scores[i] = static_cast<float>((RngKey(seed) / i).uniform());
    std::vector<float> mirrored(scores.rbegin(), scores.rend());
    mirrored.append_range(scores);
    mirrored.insert(mirrored.end(), scores.rbegin(), scores.rend());
    const int radius = seed % 5;
    std::vector<float> expected;
    for (int i = 10; i < 20; ++i) {
      std::vector<float> window(&mirrored[i - radius], &mirrored[i + radius + 1]);
      std::ranges::sort(window);
      expected.push_back(window[radius] > 0.4 ? 1 : 0);
    }
    std::vector<float> actual(10);
    encode_events(decode_in_chunks(scores, 1, {.threshold = 0.4, .median_frames = 2 * radius + 1}, 1 + seed % 11), 0,
                  kEventGrid, {"a"}, actual);
    ASSERT_EQ(actual, expected) << "seed " << seed;
  }
}

/// Reference implementation of event boxes: step filter, local extrema, gap merging, then the mean of each box.
std::vector<float> compute_reference_box_scores(const std::vector<float>& scores, int radius, double merge_ratio) {
  const int frame_count = static_cast<int>(scores.size());
  const auto slice_scores = [&](int first, int end) {
    return std::vector<double>(scores.begin() + std::max(first, 0), scores.begin() + std::min(end, frame_count));
  };
  const auto sum_values = [](const std::vector<double>& values) { return std::reduce(values.begin(), values.end()); };
  const auto compute_step_response = [&](int edge) {
    return sum_values(slice_scores(edge, edge + radius)) - sum_values(slice_scores(edge - radius, edge));
  };
  std::vector<int> change_points;  // alternating onsets and offsets
  for (int edge = 0; edge <= frame_count; ++edge) {
    const bool was_rising = edge == 0 || compute_step_response(edge) > compute_step_response(edge - 1) - 1e-3;
    const bool is_rising = edge == frame_count || compute_step_response(edge + 1) > compute_step_response(edge) - 1e-3;
    if (was_rising != is_rising) change_points.push_back(edge);
  }
  std::vector<int> boundaries = {change_points.front()};
  for (size_t i = 1; i + 1 < change_points.size(); i += 2) {
    const double gap_minimum = std::ranges::min(slice_scores(change_points[i], change_points[i + 1]));
    if (std::ranges::max(slice_scores(change_points[i - 1], change_points[i])) / gap_minimum >= merge_ratio ||
        std::ranges::max(slice_scores(change_points[i + 1], change_points[i + 2])) / gap_minimum >= merge_ratio)
      boundaries.insert(boundaries.end(), {change_points[i], change_points[i + 1]});
  }
  boundaries.push_back(change_points.back());
  std::vector<float> result(frame_count);
  for (size_t i = 0; i < boundaries.size(); i += 2)
    std::fill(result.begin() + boundaries[i], result.begin() + boundaries[i + 1],
              sum_values(slice_scores(boundaries[i], boundaries[i + 1])) / (boundaries[i + 1] - boundaries[i]));
  return result;
}

TEST(EventBoxes, MatchReferenceImplementation) {
  for (int seed = 0; seed < 300; ++seed) {
    std::vector<float> scores(1 + seed % 40);
    for (int i = 0; i < std::ssize(scores); ++i) scores[i] = static_cast<float>((RngKey(seed) / i).uniform());
    const int radius = 1 + seed % 7;
    const double merge_ratio = RngKey(seed).uniform(1, 6);
    ASSERT_THAT(compute_box_scores(scores, {.box_frames = radius, .merge_ratio = merge_ratio}),
                testing::Pointwise(testing::FloatNear(1e-6), compute_reference_box_scores(scores, radius, merge_ratio)))
        << "seed " << seed;
  }
}

TEST(EventBoxes, AreRobustToRoundingInConstantScores) {
  std::vector<float> constant_scores(60, 0.02F);
  std::fill(&constant_scores[20], &constant_scores[30], 0.9F);
  const EventRule rule{.box_frames = 3};
  for (int seed = 0; seed < 20; ++seed) {
    std::vector<float> perturbed_scores = constant_scores;
    for (int i = 0; i < 60; ++i) perturbed_scores[i] += static_cast<float>((RngKey(seed) / i).uniform(-1e-4, 1e-4));
    ASSERT_THAT(compute_box_scores(perturbed_scores, rule),
                testing::Pointwise(testing::FloatNear(1e-4), compute_box_scores(constant_scores, rule)));
  }
}

TEST(EventBoxes, PreserveEventBoundariesAcrossThresholdsAndClips) {
  std::vector<float> scores(30, 0.01F);
  std::fill(&scores[4], &scores[17], 0.9F);
  scores[13] = 0.4F;
  scores[25] = NAN;
  for (const double threshold : {0.1, 0.5, 0.8}) {
    EXPECT_THAT(decode_in_chunks(scores, 3, {.threshold = threshold, .median_frames = 1, .box_frames = 2}, 10),
                ElementsAre(Event{0.4, 1.7, "a"}));
  }
}

TEST(Events, AreDecodedWithPerClassRules) {
  const std::vector<EventRule> rules = {{0.3, 1}, {0.5, 9}, {0.6, 3, 2}};
  std::vector<float> scores(90);
  for (int i = 0; i < 90; ++i) scores[i] = static_cast<float>((RngKey(0) / i).uniform());
  const Events all_events = EventDecoder(kEventGrid, {"0", "1", "2"}, rules).push_frames(scores, 3, true).events;
  for (int class_index = 0; class_index < 3; ++class_index) {
    std::vector<float> class_scores;
    for (int i = class_index; i < 90; i += 3) class_scores.push_back(scores[i]);
    Events class_events;
    for (const auto& [onset, offset, label] : all_events) {
      if (label == std::to_string(class_index)) class_events.push_back({onset, offset, "a"});
    }
    EXPECT_FALSE(class_events.empty());
    EXPECT_EQ(class_events, decode_in_chunks(class_scores, 3, rules[class_index], 10));
  }
}

}  // namespace
}  // namespace sed
