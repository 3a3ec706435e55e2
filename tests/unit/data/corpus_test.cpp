#include "data/corpus.h"

#include <ATen/ATen.h>

#include <fstream>

#include "data/batch.h"
#include "data/desed.h"
#include "support/corpus.h"
#include "training/losses.h"

namespace sed {
namespace {

class CorpusTest : public testing::Test {
 protected:
  Corpus load_tiny_corpus() {
    const Communicator world;
    const auto sets = load_dataset_annotations(find_desed_datasets(data.get_data_directory(), settings.data.edition));
    plan = plan_shards(world, sets, settings.features, data.get_output_path("features"));
    build_shards(world, sets, plan, settings.features);
    return {sets, plan, settings};
  }

  [[nodiscard]] fs::path get_audio_path(const std::string& name) const {
    return data.get_data_directory() / "audio/train" / name;
  }
  [[nodiscard]] fs::path get_table_path(const std::string& name) const {
    return data.get_data_directory() / "metadata/train" / name;
  }
  [[nodiscard]] int64_t count_shard_files() const {
    return std::distance(fs::directory_iterator(data.get_output_path("features")), {});
  }

  TinyCorpus data;
  Settings settings{.features = {.clip_seconds = 2}};
  std::vector<PlannedShard> plan;
};

TEST_F(CorpusTest, HoldsOutOneFifthAndNormalisesByTrainingStatistics) {
  const Corpus corpus = load_tiny_corpus();
  EXPECT_THAT(corpus.classes, ElementsAre("high", "low"));
  EXPECT_EQ(corpus.held_out_dataset.clips.size(), 4);
  EXPECT_EQ(corpus.training_clips.size(), 16 + 6 + 7);
  EXPECT_EQ(corpus.get_pseudo_label_clips().size(), 13);
  EXPECT_EQ(corpus.test_datasets.at(0).clips.size(), 10);
  const BatchLoader loader{.features = settings.features, .options = at::kDouble};
  const at::Tensor log_mel =
      at::cat({loader.load_log_mel(corpus.training_clips), loader.load_log_mel(corpus.held_out_dataset.clips)});
  EXPECT_NEAR(corpus.normalisation.mean, log_mel.mean().item<double>(), 1e-3);
  EXPECT_NEAR(corpus.normalisation.deviation, log_mel.std().item<double>(), 1e-3);
}

TEST_F(CorpusTest, SkipsUnreadableFilesAndFailsAboveHalf) {
  fs::remove(get_audio_path("weak/weak00.wav"));
  write_file(get_audio_path("weak/weak01.wav"), "junk");
  fs::resize_file(get_audio_path("weak/weak02.wav"), 44);
  const DatasetStatistics statistics = load_tiny_corpus().dataset_statistics.at(1);
  EXPECT_EQ(statistics.recording_count, 3);
  EXPECT_EQ(statistics.skip_reasons.size(), 3);
  EXPECT_EQ(statistics.skip_reasons.at("weak00.wav"), "missing");
  fs::remove(get_audio_path("weak/weak03.wav"));
  EXPECT_THAT(capture_input_error([&] { load_tiny_corpus(); }),
              AllOf(HasSubstr("4 of the 6"), HasSubstr(get_audio_path("weak"))));
}

TEST_F(CorpusTest, ExcludesTestDuplicatesFromTraining) {
  fs::copy_file(data.get_data_directory() / "audio/validation/validation/test03.wav", get_audio_path("weak/weak01.wav"),
                fs::copy_options::overwrite_existing);
  const Corpus corpus = load_tiny_corpus();
  EXPECT_THAT(corpus.dataset_statistics.at(1).duplicates,
              ElementsAre(testing::Pair("weak01.wav", HasSubstr("test03.wav"))));
  EXPECT_EQ(corpus.get_pseudo_label_clips().size(), 12);
}

TEST_F(CorpusTest, SplitsLongRecordingIntoClipsWithAlignedLabels) {
  settings.data.held_out = 0;
  write_audio(get_audio_path("synthetic/z.wav"), make_tone(400, 1.5, 4.6, 5), 16'000);
  std::ofstream(get_table_path("synthetic.tsv"), std::ios::app) << "z.wav\t1.5\t4.6\tlow\n";
  const Corpus corpus = load_tiny_corpus();
  const BatchLoader loader{settings.features, {31, 0.06375, 2}, corpus.classes, at::kFloat};
  const Batch batch = loader.load_batch(std::span(corpus.training_clips).subspan(20, 3));
  const at::Tensor is_loud = batch.log_mel.amax(2).slice(1, 2, 124, 4).gt(38);
  EXPECT_NEAR(is_loud.sum().item<double>() * 0.06375, 3.1, 0.13);
  EXPECT_LE(is_loud.ne(batch.frame_targets.select(2, 1)).sum().item<int>(), 2);
}

TEST_F(CorpusTest, EncodesPointLabelAsOneFrame) {
  settings.data.held_out = 0;
  write_file(get_table_path("synthetic.tsv"), std::string(kStrongHeader) + "strong04.wav\t1\t1\tlow\n");
  const Corpus corpus = load_tiny_corpus();
  const BatchLoader loader{settings.features, {31, 0.06375, 2}, corpus.classes, at::kFloat};
  EXPECT_EQ(loader.load_batch(std::span(corpus.training_clips).first(1)).frame_targets.sum().item<int>(), 1);
}

TEST_F(CorpusTest, ConfidencesAreSoftTargetsOfTheLosses) {
  settings.data.held_out = 0;
  write_file(get_table_path("synthetic.tsv"),
             "filename\tonset\toffset\tevent_label\tconfidence\n"
             "strong04.wav\t0\t1\tlow\t0.75\n"
             "strong04.wav\t0.5\t1.5\tlow\t0.25\n"
             "strong04.wav\t1.5\t2\thigh\t1\n"
             "strong04.wav\t0\t2\thum\t0.5\n");
  write_file(
      get_table_path("weak.tsv"),
      "filename\tevent_labels\tconfidence\nweak00.wav\tlow\t0.25\nweak00.wav\tlow\t0.125\nweak00.wav\thigh\t0.75\n");
  const Corpus corpus = load_tiny_corpus();
  ASSERT_THAT(corpus.classes, ElementsAre("high", "low")) << "hum has no row over 0.5";
  EXPECT_THAT(corpus.training_clips.at(0).recording->events, ElementsAre(Event{0, 1, "low"}, Event{1.5, 2, "high"}));
  EXPECT_THAT(corpus.training_clips.at(1).recording->tags, ElementsAre("high"));

  const BatchLoader loader{settings.features, {4, 0.5, 2}, corpus.classes, at::kDouble};
  const Batch batch = loader.load_batch(std::span(corpus.training_clips).first(3));  // strong, weak, unlabelled
  const at::Tensor expected_frames = at::tensor({0.0, 0.75, 0.0, 0.75, 0.0, 0.25, 1.0, 0.0}, at::kDouble).view({4, 2});
  const at::Tensor expected_tags = at::tensor({0.75, 0.25}, at::kDouble);
  EXPECT_TRUE(batch.frame_targets[0].equal(expected_frames));
  EXPECT_TRUE(batch.clip_targets[1].equal(expected_tags));

  at::manual_seed(0);
  const at::Tensor frame_probabilities = at::rand({3, 4, 2}, at::kDouble);
  const at::Tensor clip_probabilities = at::rand({3, 2}, at::kDouble);
  EXPECT_NEAR(strong_loss({frame_probabilities, clip_probabilities}, batch).item<double>(),
              at::binary_cross_entropy(frame_probabilities[0], expected_frames).item<double>(), 1e-12);
  EXPECT_NEAR(weak_loss({frame_probabilities, clip_probabilities}, batch).item<double>(),
              at::binary_cross_entropy(clip_probabilities[1], expected_tags).item<double>(), 1e-12);
}

TEST_F(CorpusTest, OnlyFractionalConfidencesChangeShardNamesAndDigests) {
  settings.data.held_out = 0;
  const auto compute_identity = [&](const std::string& table) {
    write_file(get_table_path("synthetic.tsv"), table);
    const std::string digest = load_tiny_corpus().digests.at("synthetic");
    return std::pair(plan.at(0).path.string(), digest);
  };
  const std::string header = "filename\tonset\toffset\tevent_label\tconfidence\n";
  const auto hard_identity = compute_identity(std::string(kStrongHeader) + "strong04.wav\t0\t1\tlow\n");
  EXPECT_EQ(compute_identity(header + "strong04.wav\t0\t1\tlow\t1\nstrong04.wav\t1\t2\tlow\t0\n"), hard_identity);
  const auto soft_identity = compute_identity(header + "strong04.wav\t0\t1\tlow\t0.9\n");
  EXPECT_NE(soft_identity.first, hard_identity.first);
  EXPECT_NE(soft_identity.second, hard_identity.second);
}

TEST_F(CorpusTest, RebuildsOnlyChangedOrCorruptShards) {
  const auto digests = load_tiny_corpus().digests;
  const auto initial_write_time = fs::last_write_time(plan[0].path);
  const std::string valid_bytes = read_file_bytes(plan[2].path);
  flip_byte(plan[2].path, valid_bytes.size() - 9);
  EXPECT_EQ(load_tiny_corpus().digests, digests);
  EXPECT_EQ(read_file_bytes(plan[2].path).substr(valid_bytes.size() - 100),
            valid_bytes.substr(valid_bytes.size() - 100));
  EXPECT_EQ(count_shard_files(), 4);

  fs::last_write_time(get_audio_path("weak/weak00.wav"), fs::file_time_type::clock::now() - std::chrono::hours(1));
  EXPECT_EQ(load_tiny_corpus().digests, digests);
  write_audio(get_audio_path("weak/weak00.wav"), make_tone(500, 0, 1, 2), 16'000);
  EXPECT_NE(load_tiny_corpus().digests.at("weak"), digests.at("weak"));
  EXPECT_EQ(count_shard_files(), 6);
  EXPECT_EQ(fs::last_write_time(plan[0].path), initial_write_time);

  settings.features.hop_samples = 256;
  load_tiny_corpus();
  EXPECT_EQ(count_shard_files(), 10);
}

TEST_F(CorpusTest, FindsEveryDesedEdition) {
  const auto list_audio_directories = [&](const std::string& edition) {
    StringList directories;
    for (const DatasetSource& set : find_desed_datasets(data.get_data_directory(), edition))
      directories.push_back(set.audio_directory.lexically_relative(data.get_data_directory() / "audio"));
    return directories;
  };
  write_file(get_table_path("synthetic20/soundscapes.tsv"), "");
  EXPECT_EQ(list_audio_directories("newest").front(), "train/synthetic");
  for (const char* file :
       {"synthetic20/soundscapes/a.wav", "synthetic21_train/soundscapes_16k/a.wav", "strong_label_real/a.wav"})
    write_file(get_audio_path(file), "");
  write_file(get_table_path("synthetic21_train/soundscapes.tsv"), "");
  write_file(get_table_path("audioset_strong.tsv"), "");
  fs::remove(get_table_path("unlabel_in_domain.tsv"));
  EXPECT_EQ(list_audio_directories("2019").front(), "train/synthetic");
  EXPECT_EQ(list_audio_directories("2020").front(), "train/synthetic20/soundscapes");
  EXPECT_THAT(list_audio_directories("newest"),
              ElementsAre("train/synthetic21_train/soundscapes_16k", "train/strong_label_real", "train/weak",
                          "train/unlabel_in_domain", "validation/validation"));
}

}  // namespace
}  // namespace sed
