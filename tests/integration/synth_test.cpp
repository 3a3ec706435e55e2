#include <ATen/ATen.h>

#include "annotations/labels.h"
#include "audio/clip_reader.h"
#include "support/corpus.h"

namespace sed {
namespace {

/// Each source recording is a tone of a unique frequency, stored as two excerpts with leading and trailing silence.
class SynthCommandTest : public testing::Test {
 protected:
  SynthCommandTest() {
    for (int source = 0; source < 5; ++source) {
      for (const int excerpt : {0, 1}) {
        const auto write_foreground = [&](const std::string& label, double frequency_hz, int sample_rate) {
          write_audio(
              directory_ / format_string("sounds/{}/take{}-{}.wav", label, source, excerpt),
              pad_with_silence(make_tone(frequency_hz + 100 * source, 0, 0.4, 0.4, sample_rate, RngKey(excerpt)),
                               sample_rate),
              sample_rate, 1 + excerpt);
        };
        write_foreground("low hum", 500, 16'000);
        write_foreground("a\"b", 3000, 44'100);
      }
      write_audio(directory_ / format_string("rooms/{}.flac", source), make_tone(0, 0, 0, 1, 16'000, RngKey(source)),
                  16'000);
    }
  }

  static std::vector<float> pad_with_silence(std::vector<float> samples, int sample_rate) {
    samples.insert(samples.begin(), sample_rate / 2, 0);
    samples.insert(samples.end(), sample_rate, 0);
    return samples;
  }

  [[nodiscard]] StringList make_synth_command(const std::string& output_name, const StringList& options = {}) const {
    return make_program_command("sed_dist") +
           StringList{"synth",
                      "--foreground",
                      directory_ / "sounds",
                      "--background",
                      directory_ / "rooms",
                      "--out",
                      directory_ / output_name,
                      "--seconds",
                      "2"} +
           (std::ranges::contains(options, "--strong") ? StringList()
                                                       : StringList{"--strong", "40", "--validation", "20"}) +
           options;
  }

  [[nodiscard]] std::string capture_synth_error(const StringList& options = {},
                                                const std::string& output_name = "out") const {
    const ProcessResult outcome = run_subprocess(make_synth_command(output_name, options));
    EXPECT_EQ(outcome.exit_status, 2) << outcome.stderr_text;
    return outcome.stderr_text;
  }

  /// Returns the dominant frequencies of each class's labelled events in `subset`, in units of 100 Hz.
  [[nodiscard]] std::map<std::string, std::set<int64_t>> measure_frequencies(const std::string& subset) const {
    std::map<std::string, std::set<int64_t>> frequencies;
    ClassVocabulary vocabulary;
    for (const Annotation& clip :
         read_labels(directory_ / ("out/metadata/" + subset + ".tsv"), LabelKind::kStrong, vocabulary)) {
      std::vector<float> samples(32'000);
      ClipReader(directory_ / "out/audio" / subset / clip.name, {}).read_clip(samples);
      for (const auto& [onset, offset, label] : clip.events) {
        EXPECT_LT(offset - onset, 0.42) << "the event must exclude leading and trailing silence";
        const at::Tensor event_samples =
            at::tensor(samples).slice(0, std::llround(onset * 16'000), std::llround(offset * 16'000));
        frequencies[label].insert(
            std::llround(at::fft_rfft(event_samples, 16'000).abs().argmax().item<double>() / 100));
      }
    }
    return frequencies;
  }

  TemporaryDirectory directory_;
};

TEST_F(SynthCommandTest, AssignsEachSourceToOneSplit) {
  run_checked(make_synth_command("out", {"--speed", "1", "--classes", "1", "1", "--reverberation", "0"}));
  auto training_frequencies = measure_frequencies("train/synthetic");
  auto validation_frequencies = measure_frequencies("validation/validation");
  for (const auto& [label, min_frequency] : {std::pair("low hum", 5), {"a\"b", 30}}) {
    EXPECT_EQ(training_frequencies[label].size(), 4);
    EXPECT_EQ(validation_frequencies[label].size(), 1);
    training_frequencies[label].merge(validation_frequencies[label]);
    EXPECT_THAT(training_frequencies[label],
                ElementsAre(min_frequency, min_frequency + 1, min_frequency + 2, min_frequency + 3, min_frequency + 4));
  }
}

TEST_F(SynthCommandTest, GroupsExcerptsAcrossClassesButNotNumberedFiles) {
  fs::remove_all(directory_ / "sounds");
  StringList names = {"cat/farm-A", "cat/farm-B", "cat/yard", "hen/farm-C", "hen/barn", "dog/bark"};
  for (int i = 0; i < 9; ++i) names.push_back(format_string("dog/dog_{}", i));
  for (const std::string& name : names)
    write_audio(directory_ / ("sounds/" + name + ".wav"), make_tone(900, 0, 0.1, 0.1, 16'000, RngKey(0) / name),
                16'000);
  for (const char* seed : {"0", "1", "2", "3"}) {
    run_checked(make_synth_command(seed, {"--strong", "1", "--validation", "1", "--seed", seed}));
    const std::string sources_table = read_file_bytes(directory_ / seed / "sources.tsv");
    const int validation_farm_count = count_occurrences(sources_table, "-A.wav\tcat\tval") +
                                      count_occurrences(sources_table, "-B.wav\tcat\tval") +
                                      count_occurrences(sources_table, "-C.wav\then\tval");
    EXPECT_THAT(validation_farm_count, testing::AnyOf(0, 3));
    EXPECT_EQ(count_occurrences(sources_table, "dog\tvalidation"), 2);
  }
}

TEST_F(SynthCommandTest, AssignsTakesOfEsc50SourceToOneSplit) {
  fs::remove_all(directory_ / "sounds");
  for (const std::string name : {"1-100033-A-0", "1-100033-B-0", "1-100033-C-0", "2-114280-A-0", "2-114280-B-0"})
    write_audio(directory_ / ("sounds/dog/" + name + ".wav"), make_tone(900, 0, 0.1, 0.1, 16'000, RngKey(0) / name),
                16'000);
  for (const char* seed : {"0", "1", "2"}) {
    run_checked(make_synth_command(seed, {"--strong", "1", "--validation", "1", "--seed", seed}));
    const std::string sources_table = read_file_bytes(directory_ / seed / "sources.tsv");
    const auto count_validation_takes = [&](const std::string& source) {
      return std::ranges::count_if(std::string_view("ABC"), [&](char take) {
        return sources_table.contains(format_string("{}-{}-0.wav\tdog\tvalidation", source, take));
      });
    };
    EXPECT_THAT(std::pair(count_validation_takes("100033"), count_validation_takes("114280")),
                testing::AnyOf(testing::Pair(3, 0), testing::Pair(0, 2)));
  }
}

TEST_F(SynthCommandTest, EscapesAFormulaInTheSourcesTableButNotInLabelTables) {
  fs::rename(directory_ / "sounds/low hum", directory_ / "sounds/=1+1");
  run_checked(make_synth_command("out"));
  const std::string sources = read_file_bytes(directory_ / "out/sources.tsv");
  EXPECT_EQ(count_occurrences(sources, "\t'=1+1\t"), 10);
  EXPECT_THAT(sources, Not(HasSubstr("\t=")));
  EXPECT_THAT(read_file_bytes(directory_ / "out/metadata/validation/validation.tsv"), HasSubstr("\t=1+1\n"));
}

TEST_F(SynthCommandTest, GeneratesTrainableCorpus) {
  run_checked(make_synth_command("out", {"--weak", "10", "--unlabelled", "10"}));
  write_audio(directory_ / "out/audio/train/unlabel_in_domain/real.wav", make_tone(500, 0, 1, 2), 16'000);
  run_checked(make_program_command("sed_dist") +
              StringList{"stage1", "--data", directory_ / "out", "--out", directory_ / "run", "--set",
                         "features.clip_seconds=2", "stage1.epochs=5", "stage1.steps_per_epoch=30",
                         "stage1.ramp_epochs=0", "stage1.learning_rate=0.005", "model.width=16"});
  const Json metrics = read_json(directory_ / "run/results.json")["stage1"]["validation"];
  EXPECT_THAT(read_file_bytes(directory_ / "run/skipped.tsv"), Not(HasSubstr("real.wav")));
  EXPECT_EQ(metrics["clips"], 20);
  EXPECT_GT(metrics["event_f1_macro"], 0.5);
}

TEST_F(SynthCommandTest, OutputDependsOnSeedButNotOnThreadCount) {
  run_checked(StringList{"env", "OMP_NUM_THREADS=1"} + make_synth_command("one"));
  run_checked(StringList{"env", "OMP_NUM_THREADS=3"} + make_synth_command("three"));
  run_checked(make_synth_command("other", {"--seed", "1"}));
  const StringList files = list_files_by_suffix(directory_ / "one", {".wav", "synthetic.tsv"});
  ASSERT_EQ(files.size(), 61);
  for (const std::string& file : files) {
    EXPECT_TRUE(read_file_bytes(directory_ / "one" / file) == read_file_bytes(directory_ / "three" / file)) << file;
    EXPECT_FALSE(read_file_bytes(directory_ / "one" / file) == read_file_bytes(directory_ / "other" / file)) << file;
  }
}

TEST_F(SynthCommandTest, ResumesMatchingCorpusAndRejectsOtherDirectories) {
  run_checked(make_synth_command("out"));
  EXPECT_THAT(run_checked(make_synth_command("out")).stdout_text, HasSubstr("was already"));
  const fs::path clip = directory_ / "out/audio/validation/validation/validation_000019.wav";
  const std::string original_bytes = read_file_bytes(clip);
  fs::resize_file(clip, 100);
  fs::remove_all(directory_ / "out/metadata");
  run_checked(make_synth_command("out"));
  EXPECT_TRUE(read_file_bytes(clip) == original_bytes);
  fs::remove(clip);
  run_checked(make_synth_command("out"));
  EXPECT_TRUE(read_file_bytes(clip) == original_bytes);

  EXPECT_THAT(capture_synth_error({"--level", "0", "5"}), HasSubstr("differs in its level"));
  fs::remove(directory_ / "rooms/0.flac");
  EXPECT_THAT(capture_synth_error(), HasSubstr("differs in its recordings"));
  std::ignore = directory_.create_file("user_directory/notes.txt", "");
  EXPECT_THAT(capture_synth_error({}, "user_directory"), HasSubstr("not an empty directory"));
  EXPECT_THAT(capture_synth_error({}, "rooms/new"), HasSubstr("read as source recordings"));
}

TEST_F(SynthCommandTest, SkipsAndReportsUnusableFiles) {
  std::ignore = directory_.create_file("sounds/low hum/broken.wav", "no audio");
  std::ignore = directory_.create_file("sounds/.DS_Store", "");
  fs::create_directory(directory_ / "sounds/to do");
  write_audio(directory_ / "sounds/low hum/mute.wav", std::vector<float>(100), 16'000);
  fs::copy(directory_ / "rooms/1.flac", directory_ / "rooms/again.flac");
  write_audio(directory_ / "sounds/rare/only.wav", make_tone(6000, 0, 1, 1), 16'000);
  EXPECT_THAT(run_checked(make_synth_command("out")).stderr_text,
              AllOf(HasSubstr("skipped 3 file(s)"), HasSubstr("to do contains no audio"),
                    HasSubstr("only one recording: rare")));
  EXPECT_THAT(read_file_bytes(directory_ / "out/sources.tsv"),
              AllOf(HasSubstr("skipped: not readable"), HasSubstr("skipped: silent"), HasSubstr("skipped: a copy of")));
}

TEST_F(SynthCommandTest, RejectsInvalidInputBeforeWritingOutput) {
  EXPECT_THAT(capture_synth_error({"--speed", "2", "1"}), HasSubstr("the minimum first"));
  EXPECT_THAT(capture_synth_error({"--level", "nan", "1"}), HasSubstr("--level"));
  EXPECT_THAT(capture_synth_error({"--classes", "0"}), HasSubstr("must be at least 1"));
  EXPECT_THAT(capture_synth_error({"--strong", "0"}), HasSubstr("cannot both be 0"));
  const auto capture_error_with_file = [&](const std::string& name, const StringList& options = {}) {
    write_audio(directory_ / name, make_tone(7000, 0, 1, 1), 16'000);
    const std::string message = capture_synth_error(options);
    fs::remove(directory_ / name);
    return message;
  };
  EXPECT_THAT(capture_error_with_file("sounds/loose.wav"), HasSubstr("has no class"));
  EXPECT_THAT(capture_error_with_file("sounds/Low_hum/x.wav"), AllOf(HasSubstr("'Low_hum'"), HasSubstr("'low hum'")));
  EXPECT_THAT(capture_error_with_file("sounds/caf\xe9/x.wav"), HasSubstr("not UTF-8"));
  EXPECT_THAT(capture_error_with_file("sounds/cat, wild/x.wav", {"--weak", "1"}),
              HasSubstr("cannot be a weak clip's tag"));
  for (int i = 1; i < 5; ++i) fs::remove(directory_ / format_string("rooms/{}.flac", i));
  EXPECT_THAT(capture_synth_error(), HasSubstr("only one background"));
  EXPECT_FALSE(fs::exists(directory_ / "out"));
  run_checked(make_synth_command("out", {"--strong", "3", "--validation", "0"}));
}

}  // namespace
}  // namespace sed
