#include "data/split.h"

#include <numbers>

#include "audio/clip_reader.h"
#include "data/corpus.h"
#include "support/corpus.h"

namespace sed {
namespace {

using testing::IsEmpty;
using testing::Pair;

constexpr int kSampleRate = 16'000;

/// Noise that depends on `background`, with a rising chirp each second that depends on `foreground`.
std::vector<float> make_soundscape(int background, int foreground, int seconds = 4) {
  std::vector<float> samples(size_t{1} * seconds * kSampleRate);
  for (int i = 0; i < std::ssize(samples); ++i)
    samples[i] = static_cast<float>((RngKey(background) / i).uniform(-0.02, 0.02));
  for (int second = 0; second < seconds; ++second) {
    const RngKey key = RngKey(foreground) / "chirp" / second;
    const auto first_sample = static_cast<int>((second + (key / "onset").uniform(0, 0.6)) * kSampleRate);
    const double hertz = key.uniform(200, 1500);
    for (int i = 0; i < kSampleRate / 3; ++i) {
      const double time = static_cast<double>(i) / kSampleRate;
      samples[first_sample + i] += static_cast<float>(0.3 * std::sin(2 * std::numbers::pi * hertz * time * (1 + time)));
    }
  }
  return samples;
}

class SplitTest : public testing::Test {
 protected:
  /// The set is named after its role.
  void add_recording(const std::string& role, const std::string& name, const std::vector<float>& samples,
                     const std::string& label = "a", int sample_rate = kSampleRate) {
    const fs::path path = directory_ / role / name;
    write_audio(path, samples, sample_rate, 1, name.ends_with(".mp3") ? "mp3" : "16");
    if (role != "unlabelled") write_file(fs::path(path).replace_extension(".txt"), "0.1\t0.4\t" + label + "\n");
    if (!std::ranges::contains(settings_.data.sets, role, &SetSettings::role))
      settings_.data.sets.push_back({.name = role, .role = role, .audio = directory_ / role});
  }

  Corpus load_corpus(const std::optional<ManifestData>& recorded = std::nullopt) {
    const Communicator world;
    const std::vector<AnnotatedDataset> sets = load_dataset_annotations(find_datasets(settings_.data));
    const std::vector<PlannedShard> plan = plan_shards(world, sets, settings_.features, directory_ / "features");
    build_shards(world, sets, plan, settings_.features);
    return {sets, plan, settings_, recorded};
  }

  TemporaryDirectory directory_;
  Settings settings_{.features = {.clip_seconds = 3}};
};

StringList list_recordings(const Clips& clips) {
  std::set<std::string> names;
  for (const Clip& clip : clips) names.insert(clip.recording->name);
  return {names.begin(), names.end()};
}

TEST_F(SplitTest, ExcludesEachKindOfCopyOfATestRecordingButNotASharedBackground) {
  settings_.data.held_out = 0;
  const std::vector<float> original = make_soundscape(0, 0);
  add_recording("test", "original.wav", original);
  add_recording("strong", "renamed.flac", original);
  add_recording("strong", "lossy.mp3", original);
  add_recording("strong", "trimmed.wav", {original.begin() + 9001, original.end() - 7000});
  std::vector<float> quiet = original;
  for (float& sample : quiet) sample *= 0.1F;
  add_recording("strong", "quiet.wav", quiet);
  std::vector<float> resampled(original.size() / 2);
  ClipReader(original, kSampleRate, {.sample_rate = kSampleRate / 2}).read_clip(resampled);
  add_recording("strong", "resampled.wav", resampled, "a", kSampleRate / 2);
  std::vector<float> longer = make_soundscape(1, 1, 7);
  longer.insert_range(longer.begin() + 71'234, original);
  add_recording("strong", "longer.wav", longer);
  add_recording("strong", "same_background.wav", make_soundscape(0, 2));
  add_recording("strong", "same_events.wav", make_soundscape(3, 0));

  const Corpus corpus = load_corpus();
  EXPECT_THAT(list_recordings(corpus.training_clips), ElementsAre("same_background.wav", "same_events.wav"));
  EXPECT_THAT(corpus.dataset_statistics.at(1).duplicates,
              AllOf(testing::SizeIs(6), testing::Each(Pair(testing::_, HasSubstr("test recording original.wav")))));
}

TEST_F(SplitTest, ExcludesCopiesShiftedByUpToAQuarterHopWhenWindowsBarelyOverlap) {
  settings_.data.held_out = 0;
  settings_.features = {.window_samples = 1024, .hop_samples = 800, .bands = 64};  // those of best_small
  const std::vector<float> original = make_soundscape(0, 0, 10);
  add_recording("test", "original.wav", original);
  // Shifts nearer to half a hop are missed: this signal is mostly white noise, whose frames are then uncorrelated.
  for (const int shift_samples : {100, 200, 600, 700}) {
    add_recording("strong", format_string("shifted_{}.wav", shift_samples),
                  {original.begin() + shift_samples, original.end()});
  }
  add_recording("strong", "same_background.wav", make_soundscape(0, 2, 10));
  add_recording("strong", "same_events.wav", make_soundscape(3, 0, 10));
  EXPECT_THAT(list_recordings(load_corpus().training_clips), ElementsAre("same_background.wav", "same_events.wav"));
}

TEST_F(SplitTest, RejectsStoredSplitWithOutOfRangeIndex) {
  for (int i = 0; i < 2; ++i) add_recording("strong", format_string("{}.wav", i), make_soundscape(i, i, 2));
  ManifestData manifest_data{.digests = load_corpus().digests};
  for (const DataSplit& split :
       {DataSplit{.held_out = {2}}, DataSplit{.duplicates = {{2, 0}}}, DataSplit{.duplicates = {{0, 2}}}}) {
    manifest_data.split = split;
    EXPECT_THAT(capture_input_error([&] { load_corpus(manifest_data); }),
                HasSubstr("recording index 2, but there are 2 recordings"));
  }
}

TEST_F(SplitTest, HoldsOutRecordingsWithoutCopiesFirst) {
  for (int i = 0; i < 5; ++i) {
    add_recording("strong", format_string("{}.wav", i), make_soundscape(i, i, 2));
    if (i != 3) add_recording("unlabelled", format_string("copy{}.mp3", i), make_soundscape(i, i, 2));
  }
  const Corpus corpus = load_corpus();
  EXPECT_THAT(list_recordings(corpus.held_out_dataset.clips), ElementsAre("3.wav"));
  EXPECT_THAT(corpus.split.duplicates, IsEmpty());
}

TEST_F(SplitTest, ExcludesTheCopiesOfAHeldOutRecordingFromEverySet) {
  for (int i = 0; i < 4; ++i) {
    const std::vector<float> samples = make_soundscape(i, i, 3);
    add_recording("strong", format_string("{}.wav", i), samples);
    add_recording("strong", format_string("{}_trimmed.wav", i), {samples.begin() + 5000, samples.end()});
    add_recording("unlabelled", format_string("{}_exact.wav", i), samples);
  }
  const Corpus corpus = load_corpus();
  const StringList held_out = list_recordings(corpus.held_out_dataset.clips);
  ASSERT_THAT(held_out, ElementsAre(testing::MatchesRegex("[0-3]\\.wav")));
  const std::string stem = held_out.front().substr(0, 1);
  const auto original = HasSubstr("held-out recording " + held_out.front());
  EXPECT_THAT(corpus.dataset_statistics.at(0).duplicates, ElementsAre(Pair(stem + "_trimmed.wav", original)));
  EXPECT_THAT(corpus.dataset_statistics.at(1).duplicates, ElementsAre(Pair(stem + "_exact.wav", original)));
  EXPECT_EQ(list_recordings(corpus.training_clips).size(), 9);
}

TEST_F(SplitTest, ResumedRunKeepsStoredSplit) {
  for (int i = 0; i < 5; ++i)
    add_recording("strong", format_string("{}.wav", i), make_soundscape(i, i, 1), std::to_string(i));
  const Corpus fresh = load_corpus();
  EXPECT_THAT(fresh.held_out_dataset.clips, IsEmpty()) << "each class has one recording";
  EXPECT_THAT(list_recordings(load_corpus(ManifestData{fresh.digests, DataSplit{{4}}}).held_out_dataset.clips),
              ElementsAre("4.wav"));
  // Release 0.4.1 stored no split, and held this one out.
  EXPECT_THAT(list_recordings(load_corpus(ManifestData{fresh.digests}).held_out_dataset.clips), ElementsAre("1.wav"));
}

TEST(Stratification, PutsEachClassOnBothSidesUnlessItHasOneRecording) {
  const Fingerprinter fingerprinter({}, 96, -50);
  for (int seed = 0; seed < 200; ++seed) {
    const RngKey key(seed);
    const auto recording_count = static_cast<int>((key / "count").uniform(1, 60));
    std::vector<Recording> recordings(recording_count);
    std::vector<CorpusRecording> inputs;
    std::map<std::string, std::array<int, 2>> counts;  // trained on, and held out
    for (int i = 0; i < recording_count; ++i) {
      // Most classes are rare. With no duration there are no features to compare.
      recordings[i].events = {{0, 1, std::to_string(static_cast<int>(12 * std::pow((key / i).uniform(), 3)))}};
      recordings[i].clip_count = 1;
      recordings[i].audio_hash = i;
      inputs.push_back({&recordings[i], nullptr, 0, DatasetRole::kStrong});
    }
    const DataSplit split = split_recordings(inputs, fingerprinter, 0.2, key);
    for (int i = 0; i < recording_count; ++i) ++counts[recordings[i].events[0].label].at(split.held_out.count(i));
    int64_t splittable_class_count = 0;
    for (const auto& [label, sides] : counts) {
      const bool is_splittable = sides[0] + sides[1] > 1;
      splittable_class_count += is_splittable ? 1 : 0;
      EXPECT_GT(sides[0], 0) << "seed " << seed << ", class " << label;
      EXPECT_EQ(sides[1] > 0, is_splittable) << "seed " << seed << ", class " << label;
    }
    const int64_t max_count = recording_count - std::ssize(counts);
    EXPECT_EQ(split.held_out.size(),
              std::clamp<int64_t>(std::llround(0.2 * recording_count), splittable_class_count, max_count))
        << "seed " << seed;
  }
}

}  // namespace
}  // namespace sed
