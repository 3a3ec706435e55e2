#include "metrics/threshold_search.h"

#include "base/random.h"
#include "postprocess/event_decoder.h"
#include "support/support.h"

namespace sed {
namespace {

constexpr FrameGrid kTuningGrid{.frames_per_clip = 40, .frame_seconds = 0.1, .clip_seconds = 4};

/// "low_score" scores 0.3, with a one-frame gap in each event. "noisy" scores 0.95 in events and 0.6 in false
/// positives. "rare" scores 0.3 and occurs only in the first clip. "unused" has no events.
class ThresholdSearchTest : public testing::Test {
 protected:
  void add_clips(int clip_count) {
    for (int clip = 0; clip < clip_count; ++clip) {
      const auto onset_frame = static_cast<int64_t>(RngKey(clip).uniform(2, 10));
      std::vector<float>& clip_scores = scores_.emplace_back(160, 0.001F);
      for (int64_t frame = onset_frame; frame < onset_frame + 12; ++frame) {
        clip_scores[4 * frame] = frame == onset_frame + 5 ? 0.001F : 0.3F;
        clip_scores[4 * frame + 1] = 0.95F;
        clip_scores[4 * (frame + 17) + 1] = 0.6F;
        if (clip == 0) clip_scores[4 * frame + 2] = 0.3F;
      }
      Events& reference_events = reference_clips_.emplace_back().events;
      for (int class_index = 0; class_index < (clip == 0 ? 3 : 2); ++class_index)
        reference_events.push_back(
            {static_cast<double>(onset_frame) / 10, static_cast<double>(onset_frame + 12) / 10, classes_[class_index]});
      reference_clips_.back().duration_seconds = 4;
    }
  }

  [[nodiscard]] std::vector<EventRule> run_search(int thread_count = 2) const {
    return tune_event_rules(GroundTruth(reference_clips_), {scores_.begin(), scores_.end()}, kTuningGrid, classes_,
                            {0.123, 9}, thread_count);
  }

  StringList classes_ = {"low_score", "noisy", "rare", "unused"};
  std::vector<std::vector<float>> scores_;
  std::vector<GroundTruth::Clip> reference_clips_;
};

TEST_F(ThresholdSearchTest, TunesEachClassWithEnoughEvents) {
  add_clips(300);
  const std::vector<EventRule> rules = run_search();
  for (size_t clip = 0; clip < scores_.size(); ++clip) {
    Events actual = EventDecoder(kTuningGrid, classes_, rules).push_frames(scores_[clip], 4, true).events;
    std::ranges::sort(actual);
    ASSERT_EQ(actual, reference_clips_[clip].events) << clip;
  }
  EXPECT_LT(rules[3].threshold, 0.3) << "a class without events must use the rule that is best across classes";
  EXPECT_EQ(run_search(1)[1].threshold, rules[1].threshold);
}

TEST_F(ThresholdSearchTest, UsesSharedRuleForClassesWithFewEvents) {
  add_clips(3);
  for (const EventRule& rule : run_search()) EXPECT_LT(rule.threshold, 0.3);
}

TEST_F(ThresholdSearchTest, KeepsDefaultRuleWithoutDetections) {
  add_clips(2);
  for (std::vector<float>& clip_scores : scores_) std::ranges::fill(clip_scores, 0);
  for (const EventRule& rule : run_search()) EXPECT_EQ(rule.threshold, 0.123);
}

}  // namespace
}  // namespace sed
