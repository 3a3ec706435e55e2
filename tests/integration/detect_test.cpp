#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "annotations/labels.h"
#include "support/corpus.h"

namespace sed {
namespace {

class DetectCommandTest : public testing::Test {
 protected:
  void train_model(int steps_per_epoch) const {
    run_checked(corpus.make_command(0, "run", "run", {format_string("stage1.steps_per_epoch={}", steps_per_epoch)}));
  }

  [[nodiscard]] ProcessResult run_detect(const StringList& arguments) const {
    return run_subprocess(make_program_command("sed_dist") +
                          StringList{"detect", "--model", corpus.get_output_path("run/model.safetensors")} + arguments);
  }

  [[nodiscard]] std::map<std::string, Events> parse_event_table(const std::string& table) const {
    write_file(corpus.get_output_path("table.tsv"), table);
    ClassVocabulary vocabulary;
    std::map<std::string, Events> events;
    for (const Annotation& clip : read_labels(corpus.get_output_path("table.tsv"), LabelKind::kStrong, vocabulary))
      events[clip.name] = clip.events;
    return events;
  }

  TinyCorpus corpus;
};

TEST_F(DetectCommandTest, EveryOutputFormatReproducesRunMetrics) {
  train_model(30);
  const fs::path audio_directory = corpus.get_data_directory() / "audio/validation/validation";
  const fs::path reference_path = corpus.get_data_directory() / "metadata/validation/validation.tsv";
  const std::string table = run_detect({audio_directory, "--scores", corpus.get_output_path("scores")}).stdout_text;
  for (const char* format : {"dcase", "audacity", "raven"})
    ASSERT_EQ(run_detect({audio_directory, "--format", format, "--out", corpus.get_output_path(format)}).exit_status,
              0);

  const Json expected_metrics = read_json(corpus.get_output_path("run/results.json"))["ensemble"]["validation"];
  EXPECT_GT(expected_metrics["event_f1_macro"], 0.5);
  for (const char* format : {"dcase", "audacity", "raven"}) {
    const Json actual_metrics = Json::parse(
        run_checked(make_program_command("sed_dist") + StringList{"score", "--json", "--reference", reference_path,
                                                                  "--predictions", corpus.get_output_path(format),
                                                                  "--scores", corpus.get_output_path("scores")})
            .stdout_text);
    for (const auto& [name, value] : actual_metrics.items())
      EXPECT_EQ(value, expected_metrics.at(name)) << name << " of " << format;
  }
  std::map<std::string, Events> json_events;
  for (const Json& row : Json::parse(run_detect({audio_directory, "--format", "json"}).stdout_text))
    json_events[row["filename"]].push_back({row["onset"], row["offset"], row["event_label"]});
  EXPECT_EQ(json_events, parse_event_table(table));

  EXPECT_THAT(run_detect({audio_directory, "--format", "audacity"}).stderr_text,
              HasSubstr("Specify an output directory with --out"));
  write_file(corpus.get_output_path("audacity/test03.txt"), "user data");
  EXPECT_THAT(
      run_detect({audio_directory / "test03.wav", "--format", "audacity", "--out", corpus.get_output_path("audacity")})
          .stderr_text,
      HasSubstr("is not overwritten"));
  EXPECT_EQ(read_file_bytes(corpus.get_output_path("audacity/test03.txt")), "user data");
}

TEST_F(DetectCommandTest, ScoreTablesAreReadableBySedScoresEval) {
  train_model(10);
  ASSERT_EQ(run_detect({corpus.get_data_directory() / "audio/validation/validation", "--scores",
                        corpus.get_output_path("scores")})
                .exit_status,
            0);
  std::string durations = "filename\tduration\n";
  for (int clip = 0; clip < 10; ++clip) durations += format_string("test{:02}.wav\t2\n", clip);
  write_file(corpus.get_output_path("durations.tsv"), durations);
  const Json expected_metrics = Json::parse(
      run_scoring_tool(
          {get_source_directory() / "tests/parity/scoring.py", "score_tables", corpus.get_output_path("scores"),
           corpus.get_data_directory() / "metadata/validation/validation.tsv", corpus.get_output_path("durations.tsv")})
          .stdout_text);
  const Json actual_metrics = read_json(corpus.get_output_path("run/results.json"))["ensemble"]["validation"];
  EXPECT_GT(expected_metrics["psds"], 0);
  for (const auto& [name, value] : expected_metrics.items()) EXPECT_NEAR(actual_metrics.at(name), value, 1e-9) << name;
}

TEST_F(DetectCommandTest, StreamsEventsBeforeStandardInputCloses) {
  train_model(60);
  const std::vector<float> samples = make_tone(400, 1.2, 2.8, 7);
  write_audio(corpus.get_output_path("stdin.wav"), samples, 16'000, 1, "float");
  ASSERT_EQ(::mkfifo(corpus.get_output_path("pipe").c_str(), 0600), 0);
  auto pipe = std::make_unique<FileDescriptor>(::open(corpus.get_output_path("pipe").c_str(), O_RDWR | O_CLOEXEC));
  Subprocess detect_process(
      make_program_command("sed_dist") + StringList{"detect", "--model", corpus.get_output_path("run"), "--format",
                                                    "audacity", "--rate", "16000", "--encoding", "f32", "-"},
      corpus.get_output_path("pipe"));
  ASSERT_EQ(::write(pipe->get(), samples.data(), 4 * samples.size()), 4 * samples.size());
  EXPECT_TRUE(wait_until([&] { return detect_process.read_stdout().ends_with("low\n"); }));
  pipe.reset();
  EXPECT_EQ(detect_process.wait().stdout_text,
            run_detect({corpus.get_output_path("stdin.wav"), "--format", "audacity"}).stdout_text);
  EXPECT_THAT(Subprocess(make_program_command("sed_dist") +
                             StringList{"detect", "--model", corpus.get_output_path("run"), "--rate", "8000", "-"},
                         corpus.get_output_path("stdin.wav"))
                  .wait()
                  .stderr_text,
              HasSubstr("not raw samples"));
  EXPECT_THAT(run_detect({"-"}).stderr_text, HasSubstr("--rate is required"));
}

TEST_F(DetectCommandTest, PeakMemoryDoesNotGrowWithDuration) {
  train_model(1);
  const auto measure_peak_bytes = [&](int minutes) {
    write_file(corpus.get_output_path("raw"), "");
    fs::resize_file(corpus.get_output_path("raw"), size_t{60} * 32'000 * minutes);
    const ProcessResult outcome =
        Subprocess(
            make_program_command("sed_dist") + StringList{"detect", "--model", corpus.get_output_path("run"), "--rate",
                                                          "16000", "-", "--scores", corpus.get_output_path("scores")},
            corpus.get_output_path("raw"))
            .wait();
    EXPECT_THAT(read_file_bytes(corpus.get_output_path("scores/stdin.tsv")),
                HasSubstr(format_string("\t{}\t", 60 * minutes)))
        << outcome.stderr_text;
    return outcome.peak_rss_bytes;
  };
  EXPECT_LT(measure_peak_bytes(30), measure_peak_bytes(3) + 15'000'000) << "the added samples alone would take 104 MB";
}

TEST_F(DetectCommandTest, MergesEventAcrossClipBoundaryInWavAndFlac) {
  // TinyCorpus has no clip without events, so add negative examples to the training set.
  const fs::path table = corpus.get_data_directory() / "metadata/train/synthetic.tsv";
  for (int i = 0; i < 6; ++i) {
    const std::string name = format_string("quiet{}.wav", i);
    write_audio(corpus.get_data_directory() / "audio/train/synthetic" / name,
                make_tone(400, 0, 0, 2, 16'000, RngKey(i)), 16'000);
    write_file(table, read_file_bytes(table) + name + '\n');
  }
  train_model(60);
  write_audio(corpus.get_output_path("in/a \"long\", é.wav"), make_tone(400, 23.2, 24.8, 41), 16'000);
  write_audio(corpus.get_output_path("in/sub/b.flac"), make_tone(400, 23.2, 24.8, 41, 22'050), 22'050, 2);
  write_audio(corpus.get_output_path("in/short.wav"), make_tone(400, 0, 1, 0.05), 16'000);
  auto events_by_file = parse_event_table(run_detect({corpus.get_output_path("in")}).stdout_text);
  for (const char* name : {"a \"long\", é.wav", "sub/b.flac"}) {
    EXPECT_THAT(events_by_file[name],
                ElementsAre(testing::FieldsAre(testing::DoubleNear(23.2, 0.2), testing::DoubleNear(24.8, 0.2), "low")))
        << name;
  }
  for (const Event& event : events_by_file["short.wav"]) EXPECT_LE(event.offset_seconds, 0.05);
}

TEST_F(DetectCommandTest, ReportsInvalidFilesProcessesOthersAndExitsWithStatus2) {
  train_model(30);
  std::vector<float> nan_samples = make_tone(400, 0, 30, 30);
  nan_samples.back() = NAN;
  write_audio(corpus.get_output_path("nan.wav"), nan_samples, 16'000, 1, "float");
  for (const char* name : {"x/a.wav", "y/a.wav"})
    write_audio(corpus.get_output_path(name), make_tone(400, 0.5, 1.5, 2), 16'000);
  const ProcessResult outcome = run_detect({corpus.get_output_path("x/a.wav"), corpus.get_output_path("nan.wav"),
                                            corpus.get_output_path("absent.wav"), corpus.get_output_path("y")});
  EXPECT_EQ(outcome.exit_status, 2);
  EXPECT_THAT(outcome.stderr_text, AllOf(HasSubstr("nan.wav: holds samples"), HasSubstr("absent.wav: missing")));
  EXPECT_THAT(parse_event_table(outcome.stdout_text),
              ElementsAre(testing::Key(corpus.get_output_path("x/a.wav").string()),
                          testing::Key(corpus.get_output_path("y/a.wav").string())));

  flip_byte(corpus.get_output_path("run/model.safetensors"), 50'000);
  const ProcessResult corrupt_model_outcome = run_detect({corpus.get_output_path("y")});
  EXPECT_EQ(corrupt_model_outcome.exit_status, 2);
  EXPECT_THAT(corrupt_model_outcome.stderr_text, HasSubstr("model.safetensors is corrupt"));
}

}  // namespace
}  // namespace sed
