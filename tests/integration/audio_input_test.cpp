#include "data/shard.h"
#include "support/audio.h"

namespace sed {
namespace {

class AudioInputTest : public testing::Test {
 protected:
  /// At threshold 0, any frame with a positive score is an event.
  [[nodiscard]] static StringList make_detect_arguments(const StringList& arguments) {
    return StringList{"detect", "--threshold", "0", "--model",
                      get_source_directory() / "tests/released/0.2.0/model.safetensors"} +
           arguments;
  }

  [[nodiscard]] static ProcessResult run_detect(const StringList& arguments) {
    return run_subprocess(make_program_command("sed_dist") + make_detect_arguments(arguments));
  }

  [[nodiscard]] StringList make_preprocess_command(const std::string& run_name, const StringList& options = {}) const {
    return make_program_command("sed_preprocess") +
           StringList{"--config", corpus.get_output_path("tiny.toml"), "--data", corpus.get_data_directory(),
                      "--out",    corpus.get_output_path(run_name)} +
           options;
  }

  /// Returns the versions of a recording in all of a run's shards.
  [[nodiscard]] std::vector<Recording> find_recordings(const std::string& run_name, const std::string& name) const {
    std::vector<Recording> recordings;
    for (const fs::path& path : list_directory(corpus.get_output_path(run_name) / "features")) {
      std::ranges::copy_if(Shard(path).index().recordings, std::back_inserter(recordings),
                           [&](const Recording& recording) { return recording.name == name; });
    }
    return recordings;
  }

  [[nodiscard]] fs::path get_strong_path(const std::string& name) const {
    return corpus.get_data_directory() / "audio/train/synthetic" / name;
  }

  void append_strong_rows(const std::string& rows) const {
    const fs::path table = corpus.get_data_directory() / "metadata/train/synthetic.tsv";
    write_file(table, read_file(table) + rows);
  }

  TinyCorpus corpus;
};

TEST_F(AudioInputTest, DetectReportsEveryInvalidFileWithoutDecoderOutput) {
  const fs::path input_directory = corpus.get_output_path("card");
  write_audio(input_directory / "low_rate.wav", make_tone(400, 0, 1, 2, 8000), 8000);
  write_audio(input_directory / "cut.mp3", make_tone(400, 0, 1, 9), 16'000, 1, "mp3");
  fs::resize_file(input_directory / "cut.mp3", fs::file_size(input_directory / "cut.mp3") / 2);
  write_audio(input_directory / "take.wav", make_tone(400, 0, 1, 2), 16'000);
  fs::rename(input_directory / "take.wav", input_directory / "no_extension");
  write_file(input_directory / "empty.wav", "");
  write_file(input_directory / "page.mp3", "<html>Not found</html>");
  write_file(input_directory / "proprietary.wac", "WAac" + std::string(100, '\1'));

  const ProcessResult outcome = run_detect({input_directory});
  EXPECT_EQ(outcome.exit_status, 2);
  EXPECT_THAT(outcome.stdout_text, AllOf(HasSubstr("low_rate.wav"), HasSubstr("cut.mp3"), HasSubstr("no_extension")));
  EXPECT_THAT(outcome.stderr_text,
              AllOf(HasSubstr("low_rate.wav is sampled at 8000 Hz and the model at 16000 Hz"),
                    HasSubstr("cut.mp3: its header states 9."), HasSubstr("empty.wav"), HasSubstr("page.mp3"),
                    HasSubstr("proprietary.wac"), HasSubstr("3 of 6 recordings")));
  EXPECT_EQ(count_occurrences(outcome.stderr_text, "\n"), 6) << outcome.stderr_text;
}

TEST_F(AudioInputTest, DigitalSilenceHasNoEvents) {
  std::vector<float> samples = make_tone(400, 0, 3, 3);
  samples.resize(size_t{12} * 16'000);
  write_audio(corpus.get_output_path("in/partly.wav"), samples, 16'000);
  write_audio(corpus.get_output_path("in/silent.flac"), std::vector<float>(size_t{11} * 44'100), 44'100, 2);
  write_audio(corpus.get_output_path("in/silent_short.wav"), std::vector<float>(800, 0.25), 16'000);
  const Json events = Json::parse(run_detect({corpus.get_output_path("in"), "--format", "json"}).stdout_text);
  ASSERT_FALSE(events.empty());
  for (const Json& event : events) {
    EXPECT_EQ(event["filename"], "partly.wav");
    EXPECT_NEAR(event["offset"], 3, 0.1);
  }
}

TEST_F(AudioInputTest, ChannelIsSelectableInDetectAndDatasets) {
  const std::vector<float> signal = make_tone(400, 0, 2, 2, 16'000, RngKey(7));
  write_channels(corpus.get_output_path("stereo/a.wav"), {signal, scale_samples(signal, 0)});
  EXPECT_THAT(run_detect({corpus.get_output_path("stereo"), "--channel", "1"}).stdout_text, HasSubstr("a.wav"));
  EXPECT_EQ(run_detect({corpus.get_output_path("stereo"), "--channel", "2"}).stdout_text, kStrongHeader);

  std::vector<testing::Matcher<Recording>> expected;
  for (const int channel : {1, 2}) {
    run_checked(make_preprocess_command(
        "run", {"--set", format_string("data.sets=[{{role='unlabelled', audio='{}', channel={}}}]",
                                       corpus.get_output_path("stereo").string(), channel)}));
    expected.push_back(
        testing::Field(&Recording::audio_hash,
                       decode_audio(corpus.get_output_path("stereo/a.wav"), {.channel = channel}).content_hash));
  }
  EXPECT_THAT(find_recordings("run", "a.wav"), testing::UnorderedElementsAreArray(expected));
}

TEST_F(AudioInputTest, DecodingGapsAreRemovedFromAudioAndLabels) {
  write_audio(corpus.get_output_path("a.flac"), make_tone(400, 0, 10, 10), 16'000);
  std::string bytes = read_file(corpus.get_output_path("a.flac"));
  bytes.replace(bytes.size() * 2 / 10, bytes.size() / 5, bytes.size() / 5, '\0').resize(bytes.size() * 8 / 10);
  write_file(get_strong_path("z.flac"), bytes);
  append_strong_rows(
      "z.flac\t0.5\t1\tlow\nz.flac\t2.8\t3.2\tlow\nz.flac\t5\t6\thigh\nz.flac\t7\t9\tlow\nz.flac\t9\t10\thigh\n");
  EXPECT_THAT(run_checked(make_preprocess_command("run")).stderr_text, HasSubstr("z.flac: its header states 10.00 s"));

  const Recording recording = find_recordings("run", "z.flac").at(0);
  const double gap_seconds = decode_audio(get_strong_path("z.flac")).gaps.at(0).length();
  EXPECT_NEAR(gap_seconds, 2, 0.6);
  const auto has_times = [](double onset, double offset) {
    return testing::FieldsAre(testing::DoubleNear(onset, 1e-6), testing::DoubleNear(offset, 1e-6), testing::_);
  };
  EXPECT_THAT(recording.events, ElementsAre(has_times(0.5, 1), has_times(5 - gap_seconds, 6 - gap_seconds),
                                            has_times(7 - gap_seconds, recording.duration_seconds)));
}

TEST_F(AudioInputTest, DetectsReplacedAudioWithUnchangedSizeAndModificationTime) {
  run_checked(corpus.make_command(0, "stage1", "run", {"stage1.epochs=1"}));
  const fs::path path = get_strong_path("strong00.wav");
  const auto modification_time = fs::last_write_time(path);
  const auto size = fs::file_size(path);
  write_audio(path, make_tone(700, 0, 1, 2), 16'000);
  fs::last_write_time(path, modification_time);
  ASSERT_EQ(fs::file_size(path), size);
  const ProcessResult outcome = run_subprocess(corpus.make_command(0, "stage1", "run", {"stage1.epochs=1"}));
  EXPECT_EQ(outcome.exit_status, 2);
  EXPECT_THAT(outcome.stderr_text, HasSubstr("of dataset 'synthetic' have changed"));
}

TEST_F(AudioInputTest, PreprocessingMemoryDoesNotGrowWithDuration) {
  const auto measure_peak_bytes = [&](size_t minutes) {
    // A sparse file, whose header has a placeholder for the size.
    const fs::path path = get_strong_path("strong00.wav");
    write_file(path, read_file_prefix(path, 40) + std::string(4, '\xff'));
    fs::resize_file(path, 44 + minutes * 60 * 32'000);
    const std::string run_name = std::to_string(minutes);
    const int64_t peak_bytes = run_checked(make_preprocess_command(run_name)).peak_rss_bytes;
    EXPECT_EQ(find_recordings(run_name, "strong00.wav").at(0).duration_seconds, minutes * 60);
    return peak_bytes;
  };
  EXPECT_LT(measure_peak_bytes(30), measure_peak_bytes(3) + 15'000'000) << "the added features take 26 MB";
}

TEST_F(AudioInputTest, RunFromDecoderVersion1KeepsItsFeatures) {
  write_audio(get_strong_path("z.mp3"), make_tone(400, 0, 1, 2, 44'100), 44'100, 2, "mp3");
  append_strong_rows("z.mp3\t0\t1\tlow\n");
  fs::resize_file(get_strong_path("strong00.wav"), 30'000);
  const StringList command = corpus.make_command(0, "stage1", "run", {"stage1.epochs=1"});
  run_checked(command);
  const Recording current_recording = find_recordings("run", "z.mp3").at(0);
  EXPECT_EQ(find_recordings("run", "strong00.wav").at(0).skip_reason, "");

  Json manifest = read_json(corpus.get_output_path("run/run.json"));
  ASSERT_EQ(manifest.erase("decoder_version"), 1);
  write_json(corpus.get_output_path("old/run.json"), manifest);
  write_file(corpus.get_output_path("old/skipped.tsv"), "set\tfilename\treason\nsynthetic\tstrong00.wav\tcut short\n");
  run_checked(make_preprocess_command("old"));
  const uint64_t old_hash = find_recordings("old", "z.mp3").at(0).audio_hash;
  EXPECT_EQ(old_hash, decode_audio(get_strong_path("z.mp3"), {.decoder_version = 1}).content_hash);
  EXPECT_NE(old_hash, current_recording.audio_hash);
  EXPECT_EQ(find_recordings("old", "strong00.wav").at(0).skip_reason, "cut short");

  run_checked(
      make_preprocess_command("new", {"--set", "data.features=" + corpus.get_output_path("old/features").string()}));
  EXPECT_THAT(find_recordings("old", "z.mp3"), testing::Contains(current_recording));
}

TEST_F(AudioInputTest, MissingFfmpegModuleFailsOnlyFilesThatRequireIt) {
  const fs::path build_directory = fs::path(make_program_command("sed_dist").front()).parent_path().parent_path();
  for (const char* name : {"bin/sed_dist", "bin/sed_preprocess", "lib/libsed_commands.so"}) {
    ensure_directory((corpus.get_output_path("copy") / name).parent_path());
    fs::copy_file(build_directory / name, corpus.get_output_path("copy") / name);
  }
  for (const char* name : {"in/a.wav", "in/b.flac", "in/c.aiff"})
    write_audio(corpus.get_output_path(name), make_tone(400, 0, 1, 1), 16'000, 2);
  run_checked(StringList{corpus.get_output_path("copy/bin/sed_dist")} +
              make_detect_arguments({corpus.get_output_path("in")}));

  write_audio(get_strong_path("z.mp3"), make_tone(400, 0, 1, 2), 16'000, 1, "mp3");
  append_strong_rows("z.mp3\t0\t1\tlow\n");
  StringList command = make_preprocess_command("run");
  command.front() = corpus.get_output_path("copy/bin/sed_preprocess");
  const ProcessResult outcome = run_subprocess(command);
  EXPECT_EQ(outcome.exit_status, 2);
  EXPECT_THAT(outcome.stderr_text, HasSubstr("z.mp3 needs the FFmpeg decoder"));
  run_checked(make_preprocess_command("run"));
  EXPECT_THAT(find_recordings("run", "z.mp3"), ElementsAre(testing::Field(&Recording::duration_seconds, 2)));
}

}  // namespace
}  // namespace sed
