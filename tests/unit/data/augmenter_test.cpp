#include "data/augmenter.h"

#include <ATen/ATen.h>

#include "support/support.h"

namespace sed {
namespace {

constexpr int64_t kOutputFrameCount = 40;  // the input has 4 * kOutputFrameCount + 2 frames
constexpr int64_t kMelBinCount = 16;
constexpr double kSilenceDecibels = -200;

/// Nine clips: three strong, three weak and three unlabelled. Clip i has one event of class i, with magnitude 1 in
/// mel bin i, so the expected labels can be computed from the features.
class AugmenterTest : public testing::Test {
 protected:
  AugmenterTest() {
    const FrameGrid grid{kOutputFrameCount, 0.04, 1.61};
    loader = {{.clip_seconds = 1.61, .hop_samples = 160, .bands = kMelBinCount},
              grid,
              {},
              at::kDouble,
              at::zeros({6, kOutputFrameCount, 9})};
    for (int64_t i = 0; i < 9; ++i) {
      const int64_t onset_frame = 3 * i;
      const int64_t offset_frame = onset_frame + 5 + i;
      features[i].slice(0, 4 * onset_frame, 4 * offset_frame).select(1, i).zero_();
      const std::string label = loader.classes.emplace_back(std::to_string(i));
      recordings[i].events = {{grid.get_onset_seconds(onset_frame), grid.get_onset_seconds(offset_frame), label}};
      recordings[i].tags = {label};
      recordings[i].clip_count = 1;
      if (i >= 3) loader.pseudo_labels[i - 3].slice(0, onset_frame, offset_frame).select(1, i).fill_(1);
      clips.push_back(
          {features[i].data_ptr<c10::Half>(), &recordings[i], 0, 0, static_cast<DatasetRole>(i / 3), i - 3});
    }
  }

  [[nodiscard]] Batch make_batch(const AugmentationFlags& flags, int64_t step, int rank = 0, int rank_count = 1) const {
    return Augmenter{flags, settings, RngKey(1)}.load_augmented_batch(loader, clips, step, rank, rank_count);
  }

  /// Returns the linear magnitudes of `batch` at the label resolution: [clips, output frames, mel bins].
  static at::Tensor compute_magnitudes(const Batch& batch) {
    return at::pow(10, batch.log_mel.slice(1, 0, 4 * kOutputFrameCount) / 20)
        .unflatten(1, {kOutputFrameCount, 4})
        .mean(2);
  }

  at::Tensor features = at::full({9, 4 * kOutputFrameCount + 2, kMelBinCount}, kSilenceDecibels, at::kHalf);
  std::array<Recording, 9> recordings;
  Clips clips;
  BatchLoader loader;
  AugmentSettings settings;
};

TEST_F(AugmenterTest, MixupAndShiftKeepLabelsAligned) {
  settings.shift_bands = 0;
  int mixed_batch_count = 0;
  for (int step = 1; step <= 60; ++step) {
    const Batch actual = make_batch({.mixup = true, .shift = true}, step);
    ASSERT_LT(compute_max_abs_difference(compute_magnitudes(actual).slice(2, 0, 9), actual.frame_targets), 1e-8)
        << step;
    ASSERT_LT(
        compute_max_abs_difference(actual.frame_targets.slice(0, 3, 6).amax(1), actual.clip_targets.slice(0, 3, 6)),
        1e-8)
        << step;
    ASSERT_GT(compute_max_abs_difference(actual.frame_targets, make_batch({}, step).frame_targets), 0.5)
        << "the augmentation did not change the labels";
    mixed_batch_count += actual.frame_targets.frac().abs().gt(1e-6).any().item<bool>() ? 1 : 0;
  }
  EXPECT_NEAR(mixed_batch_count, 30, 10);
}

TEST_F(AugmenterTest, SpecAugmentMasksFeaturesAndPreservesLabels) {
  for (int step = 1; step <= 30; ++step) {
    const Batch shifted = make_batch({.mixup = true, .shift = true}, step);
    const Batch masked = make_batch({.mixup = true, .shift = true, .specaugment = true}, step);
    ASSERT_LT(compute_max_abs_difference(compute_magnitudes(shifted).sum(2), shifted.frame_targets.sum(2)), 1e-8);
    ASSERT_EQ(compute_max_abs_difference(masked.frame_targets, shifted.frame_targets), 0);
    const at::Tensor mean = shifted.log_mel.mean({1, 2}, true);
    ASSERT_TRUE((masked.log_mel.eq(shifted.log_mel) | masked.log_mel.eq(mean)).all().item<bool>());
  }
}

TEST_F(AugmenterTest, MixupStaysWithinRoleAndSkipsUnlabelledClips) {
  settings.mixup_share = 1;
  loader.pseudo_labels.reset();
  for (int step = 1; step <= 20; ++step) {
    const Batch actual = make_batch({.mixup = true}, step);
    EXPECT_LT(
        compute_max_abs_difference(actual.frame_targets.slice(0, 0, 3).amax(1).slice(1, 0, 3).sum(1), at::ones({3})),
        1e-12);
    EXPECT_LT(compute_max_abs_difference(actual.clip_targets.slice(0, 3, 6).slice(1, 3, 6).sum(1), at::ones({3})),
              1e-12);
    EXPECT_EQ(compute_max_abs_difference(actual.log_mel.slice(0, 6), features.slice(0, 6)), 0);
  }
}

TEST_F(AugmenterTest, ShiftsAndMasksHaveConfiguredSizes) {
  settings = {.shift_frames = 16, .shift_bands = 2, .masks = 1, .mask_frames = 20, .mask_bands = 6};
  std::vector<at::Tensor> shifts;
  std::vector<at::Tensor> masks;
  for (int step = 1; step <= 400; ++step) {
    const at::Tensor clip = compute_magnitudes(make_batch({.shift = true}, step))[6]
                                .round();  // clip 6's event is central, so it rarely wraps around
    shifts.push_back(at::stack({4 * (clip.sum(1).argmax() - 18), clip.sum(0).argmax() - 6}).to(at::kDouble));
    const at::Tensor changed = make_batch({.specaugment = true}, step).log_mel[0].ne(features[0]);
    masks.push_back(at::stack({changed.all(1).sum(), changed.all(0).sum()}).to(at::kDouble));
  }
  EXPECT_LT(
      compute_max_abs_difference(at::stack(shifts).square().mean(0).sqrt() / at::tensor({16.0, 2.0}), at::ones({2})),
      0.15);
  EXPECT_EQ(compute_max_abs_difference(at::stack(masks).amax(0), at::tensor({20.0, 6.0})), 0);
  EXPECT_LT(compute_max_abs_difference(at::stack(masks).mean(0), at::tensor({10.0, 3.0})), 1);
}

TEST_F(AugmenterTest, TimeStretchKeepsLabelsAligned) {
  settings.stretch_ratio = 2;
  std::vector<double> lengths;
  for (int step = 1; step <= 200; ++step) {
    const Batch actual = make_batch({.stretch = true}, step);
    ASSERT_LT(compute_max_abs_difference(compute_magnitudes(actual).slice(2, 0, 9), actual.frame_targets), 1e-8)
        << step;
    lengths.push_back(actual.frame_targets[2].slice(0, 0, 27).sum().item<double>());  // excludes wrapped frames
  }
  EXPECT_NEAR(std::ranges::min(lengths), 7.0 / 2, 0.5);
  EXPECT_NEAR(std::ranges::max(lengths), 7.0 * 2, 1);
}

TEST_F(AugmenterTest, FilterAugmentIsTimeInvariantAndPiecewiseLinear) {
  settings.filter_db = 5;
  double max_gain = 0;
  for (int step = 1; step <= 50; ++step) {
    const Batch actual = make_batch({.filteraugment = true}, step);
    const at::Tensor gains = actual.log_mel - features;
    ASSERT_EQ(compute_max_abs_difference(actual.frame_targets, make_batch({}, step).frame_targets), 0);
    ASSERT_LT(compute_max_abs_difference(gains.amax(1), gains.amin(1)), 1e-10);
    ASSERT_GT(compute_max_abs_difference(gains[0], gains[1]), 0.1);
    const at::Tensor slope_change_counts = gains.select(1, 0).diff(2).abs().gt(1e-9).sum(1);
    ASSERT_LE(slope_change_counts.max().item<int>(), 2 * 5) << "each knot changes the slope at both adjacent mel bins";
    max_gain = std::max(max_gain, gains.abs().max().item<double>());
  }
  EXPECT_NEAR(max_gain, 4.9, 0.1);
}

TEST_F(AugmenterTest, IsIndependentOfRankCount) {
  settings.mixup_share = 1;
  const AugmentationFlags all_flags{true, true, true, true, true};
  const Batch global_batch = make_batch(all_flags, 7);
  for (const int rank_count : {2, 4, 9}) {
    for (int rank = 0; rank < rank_count; ++rank) {
      const Batch local_batch = make_batch(all_flags, 7, rank, rank_count);
      const auto expect_equal_rows = [&](BatchTensorKind, const at::Tensor& local, const at::Tensor& global) {
        EXPECT_LT(compute_max_abs_difference(
                      local, global.narrow(0, local_batch.first_clip_index, local_batch.local_counts.get_total())),
                  1e-12);
      };
      for_each_batch_tensor(expect_equal_rows, local_batch, global_batch);
    }
  }
}

TEST_F(AugmenterTest, MasksSelectStrongFramesAndWeakClips) {
  settings.mixup_share = 1;
  const Batch batch = make_batch({true, true, true, true, true}, 7);
  const at::Tensor roles = at::arange(9).div(3, "floor");
  EXPECT_TRUE(batch.frame_mask.equal(roles.eq(0).to(at::kDouble).view({9, 1, 1}).expand({9, kOutputFrameCount, 9})));
  EXPECT_TRUE(batch.clip_mask.equal(roles.eq(1).to(at::kDouble).view({9, 1}).expand({9, 9})));
}

TEST(MixupWeights, MatchBetaDistributionMoments) {
  for (const double alpha : {0.01, 0.2, 4.0}) {
    std::vector<double> samples(20'000);
    for (int i = 0; i < std::ssize(samples); ++i) samples[i] = (RngKey(5) / i).beta(alpha);
    EXPECT_NEAR(at::tensor(samples).mean().item<double>(), 0.5, 0.01);
    EXPECT_NEAR(at::tensor(samples).var().item<double>() * 4 * (2 * alpha + 1), 1, 0.03);
  }
}

}  // namespace
}  // namespace sed
