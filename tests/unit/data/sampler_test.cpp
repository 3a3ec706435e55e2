#include "data/sampler.h"

#include <set>

#include "data/batch.h"
#include "data/split.h"
#include "support/support.h"

namespace sed {
namespace {

/// Datasets of 10 strong, 7 weak and 23 unlabelled recordings. Each clip's `pseudo_label_row` is its index.
struct FakeDataset {
  explicit FakeDataset(int64_t clips_per_recording = 1) : recordings(40) {
    for (size_t i = 0; i < recordings.size(); ++i) {
      const size_t set_index = (i >= 10 ? 1 : 0) + (i >= 17 ? 1 : 0);
      recordings[i].clip_count = clips_per_recording;
      for (int64_t window = 0; window < clips_per_recording; ++window) {
        clips.push_back({features.data(), &recordings[i], window, set_index, static_cast<DatasetRole>(set_index),
                         std::ssize(clips)});
      }
    }
  }

  std::vector<c10::Half> features = std::vector<c10::Half>(size_t{628} * 128);
  std::vector<Recording> recordings;
  Clips clips;
};

std::vector<int64_t> get_clip_indices(const Clips& clips) {
  std::vector<int64_t> indices;
  for (const Clip& clip : clips) indices.push_back(clip.pseudo_label_row);
  return indices;
}

TEST(BatchSampler, SamplesClipsOfEachRoleEquallyOften) {
  const FakeDataset dataset;
  const BatchSampler sampler(dataset.clips, {5, 7, 23}, RngKey(0));
  std::vector<int> sample_counts(40);
  for (int step = 1; step <= 6; ++step) {
    const Clips batch = sampler.sample_batch(step);
    EXPECT_TRUE(std::ranges::is_sorted(batch, {}, &Clip::role));
    for (const int64_t clip_index : get_clip_indices(batch)) ++sample_counts[clip_index];
  }
  for (int i = 0; i < 40; ++i) EXPECT_EQ(sample_counts[i], i < 10 ? 3 : 6);
  EXPECT_NE(get_clip_indices(sampler.sample_batch(1)), get_clip_indices(sampler.sample_batch(3)));
  EXPECT_EQ(get_clip_indices(sampler.sample_batch(3)),
            get_clip_indices(BatchSampler(dataset.clips, {5, 7, 23}, RngKey(0)).sample_batch(3)));
  EXPECT_NE(get_clip_indices(sampler.sample_batch(3)),
            get_clip_indices(BatchSampler(dataset.clips, {5, 7, 23}, RngKey(1)).sample_batch(3)));
}

TEST(BatchSampler, EpochEndsWhenFirstLabelledRoleIsExhausted) {
  const FakeDataset dataset;
  EXPECT_EQ(BatchSampler(dataset.clips, {2, 2, 20}, RngKey(0)).get_steps_per_epoch(0), 3);
  EXPECT_EQ(BatchSampler(dataset.clips, {2, 0, 20}, RngKey(0)).get_steps_per_epoch(0), 5);
  EXPECT_EQ(BatchSampler(dataset.clips, {2, 2, 20}, RngKey(0)).get_steps_per_epoch(9), 9);
  const Clips strong_clips(dataset.clips.begin(), dataset.clips.begin() + 10);
  EXPECT_EQ(BatchSampler(strong_clips, {2, 2, 20}, RngKey(0)).get_batch_size(), 2);
  EXPECT_THAT(capture_input_error([&] { BatchSampler(strong_clips, {0, 2, 2}, RngKey(0)); }),
              HasSubstr("no labelled clip"));
}

TEST(BatchLoader, AssignsEachClipToExactlyOneRank) {
  const FakeDataset dataset;
  const Clips global_clips = BatchSampler(dataset.clips, {3, 2, 2}, RngKey(0)).sample_batch(1);
  const BatchLoader loader{.grid = {157, 0.06375, 10}, .classes = {"a"}, .options = at::kFloat};
  for (int rank_count = 1; rank_count <= 10; ++rank_count) {
    RoleCounts assigned_counts;
    for (int rank = 0; rank < rank_count; ++rank) {
      const Batch batch = loader.load_batch(global_clips, rank, rank_count);
      EXPECT_EQ(batch.log_mel.size(0), batch.local_counts.get_total());
      if (batch.is_padding) continue;
      EXPECT_EQ(batch.first_clip_index, assigned_counts.get_total());
      assigned_counts = {assigned_counts.strong + batch.local_counts.strong,
                         assigned_counts.weak + batch.local_counts.weak,
                         assigned_counts.unlabelled + batch.local_counts.unlabelled};
    }
    EXPECT_THAT(assigned_counts, testing::FieldsAre(3, 2, 2)) << rank_count;
  }
}

TEST(FoldSplit, FoldsAreStratifiedAndDoNotSplitRecordings) {
  const FakeDataset dataset(3);
  std::multiset<int64_t> held_out_indices;
  for (int fold = 0; fold < 5; ++fold) {
    const FoldSplit split = split_fold(dataset.clips, fold, 5, RngKey(0));
    EXPECT_EQ(split.training_clips.size() + split.validation_clips.size(), 120);
    EXPECT_EQ(std::ranges::count(split.validation_clips, DatasetRole::kStrong, &Clip::role), 6);
    EXPECT_THAT(std::ranges::count(split.validation_clips, DatasetRole::kWeak, &Clip::role), testing::AnyOf(3, 6));
    for (const Clip& clip : split.validation_clips) {
      EXPECT_EQ(std::ranges::count(split.training_clips, clip.recording, &Clip::recording), 0);
      held_out_indices.insert(clip.pseudo_label_row);
    }
  }
  EXPECT_THAT(held_out_indices, testing::ElementsAreArray(get_clip_indices(dataset.clips)));
}

}  // namespace
}  // namespace sed
