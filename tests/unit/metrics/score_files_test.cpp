#include "metrics/score_files.h"

#include "annotations/frame_scores.h"
#include "support/support.h"

namespace sed {
namespace {

class ScoreCommandTest : public testing::Test {
 protected:
  [[nodiscard]] ProcessResult run_score_command(const std::string& reference_rows, const std::string& predicted_rows,
                                                const StringList& extra_arguments = {"--json"}) const {
    return run_subprocess(make_program_command("sed_dist") +
                          StringList{"score", "--reference",
                                     directory.create_file("r.tsv", kStrongHeader + reference_rows), "--predictions",
                                     directory.create_file("points/p.tsv", kStrongHeader + predicted_rows),
                                     "--operating-points", directory / "points", "--durations", durations_path} +
                          extra_arguments);
  }

  static void expect_all_metrics_equal(const ProcessResult& outcome, double value) {
    const Json report = Json::parse(outcome.stdout_text);
    for (const char* name : {"event_f1_macro", "event_f1_micro", "segment_f1_macro", "intersection_f1_macro", "psds",
                             "psds_ct", "psds1", "psds2"}) {
      EXPECT_EQ(report.at(name), value) << name;
    }
  }

  TemporaryDirectory directory;
  fs::path durations_path = directory.create_file("d.tsv", "filename\tduration\na.wav\t10\nb.wav\t10\n");
};

TEST_F(ScoreCommandTest, EmptyPredictionsScoreZero) {
  expect_all_metrics_equal(run_score_command("a.wav\t1\t2\tcat\nb.wav\t1\t2\tdog\n", ""), 0);
}

TEST_F(ScoreCommandTest, PerfectPredictionsScoreOne) {
  expect_all_metrics_equal(run_score_command("a.wav\t1\t2\tcat\nb.wav\n", "a.wav\t1\t2\tcat\n"), 1);
}

TEST_F(ScoreCommandTest, UnpredictedClassScoresZero) {
  const Json report =
      Json::parse(run_score_command("a.wav\t1\t2\tcat\nb.wav\t1\t2\tdog\n", "a.wav\t1\t2\tcat\n").stdout_text);
  for (const char* name : {"event_f1_macro", "segment_f1_macro", "intersection_f1_macro", "psds"})
    EXPECT_EQ(report.at(name), 0.5) << name;
}

TEST_F(ScoreCommandTest, DetectionInEmptyClipIsFalsePositive) {
  const Json report =
      Json::parse(run_score_command("a.wav\t1\t2\tcat\nb.wav\n", "a.wav\t1\t2\tcat\nb.wav\t1\t2\tcat\n").stdout_text);
  for (const char* name : {"event_f1_macro", "segment_f1_macro", "intersection_f1_macro"})
    EXPECT_EQ(report.at(name), 2.0 / 3) << name;
}

TEST_F(ScoreCommandTest, MergesOverlapsOnlyForIntersectionMetrics) {
  const ProcessResult outcome = run_score_command("a.wav\t1\t4\tcat\na.wav\t3\t6\tcat\nb.wav\n", "a.wav\t1\t4\tcat\n");
  EXPECT_THAT(outcome.stderr_text, HasSubstr("1 true events overlap"));
  EXPECT_EQ(Json::parse(outcome.stdout_text)["intersection_f1_macro"], 1);
  EXPECT_EQ(Json::parse(outcome.stdout_text)["event_f1_macro"], 2.0 / 3);
}

TEST_F(ScoreCommandTest, DoesNotClampOffsetToClipDuration) {
  EXPECT_EQ(Json::parse(
                run_score_command("a.wav\t9\t12\tcat\nb.wav\n", "a.wav\t9\t10\tcat\n").stdout_text)["segment_f1_macro"],
            0.5);
}

TEST_F(ScoreCommandTest, ReportsAndExcludesUnknownClassesAndClips) {
  const ProcessResult outcome =
      run_score_command("a.wav\t1\t2\tcat\nb.wav\n", "a\t1\t2\tcat\na\t5\t6\towl\nz.wav\t1\t2\tcat\n");
  EXPECT_THAT(outcome.stderr_text, AllOf(HasSubstr("macro means: owl"), HasSubstr("lacks: z.wav")));
  EXPECT_EQ(Json::parse(outcome.stdout_text)["event_f1_macro"], 1);
  EXPECT_EQ(Json::parse(outcome.stdout_text)["psds1"], 1);
}

TEST_F(ScoreCommandTest, PreservesLabelsInJsonAndEscapesControlCharacters) {
  const std::string rows = "a.wav\t1\t2\t<script>\nb.wav\t1\t2\ta\"b\nb.wav\t1\t2\t\x1b[2J\n";
  const Json classes = Json::parse(run_score_command(rows, rows).stdout_text)["per_class"];
  EXPECT_EQ(classes.at("<script>").at("event_f1"), 1);
  EXPECT_EQ(classes.at("a\"b").at("event_f1"), 1);
  EXPECT_THAT(run_score_command(rows, rows, {}).stdout_text, AllOf(HasSubstr("?[2J"), Not(HasSubstr("\x1b"))));
}

TEST_F(ScoreCommandTest, MatchesTwoSingleRecordingLabelFiles) {
  EXPECT_EQ(score_files({.reference = directory.create_file("truth.txt", "1\t2\tdog\n"),
                         .predictions = directory.create_file("guess.txt", "1\t2\tdog\n")})
                .metrics.get_value(Metric::kEventF1Macro),
            1);
}

TEST_F(ScoreCommandTest, ListsClassesInMacroAverage) {
  const std::string reference_rows = "a.wav\t1\t2\tcat\nb.wav\t1\t2\tdog\n";
  const Json report = Json::parse(run_score_command(reference_rows, "a.wav\t1\t2\towl\n").stdout_text);
  EXPECT_EQ(report["classes_in_mean"].get<StringList>(), (StringList{"cat", "dog"}));
  EXPECT_EQ(report["classes_not_in_mean"].get<StringList>(), StringList{"owl"});
  EXPECT_THAT(run_score_command(reference_rows, "a.wav\t1\t2\towl\n", {}).stdout_text,
              AllOf(HasSubstr("of the reference (2): cat, dog"), HasSubstr("not in the means: owl")));
}

TEST_F(ScoreCommandTest, OptionsNameColumnsAndRenameOrIgnoreLabels) {
  const ProcessResult outcome = run_checked(
      make_program_command("sed_dist") +
      StringList{"score", "--json", "--reference",
                 directory.create_file("r.csv", "file,von,bis,art\na,1,2,Katze\na,3,4,wind\n"), "--predictions",
                 directory.create_file("p.csv", "file,start,end,guess\na,1,2,cat\n"), "--reference-column", "onset=von",
                 "offset=bis", "--reference-column", "event_label=art", "--prediction-column", "event_label=guess",
                 "--rename-label", "Katze=cat", "--ignore-label", "wind"});
  EXPECT_EQ(Json::parse(outcome.stdout_text)["event_f1_micro"], 1);
}

TEST_F(ScoreCommandTest, ConfidenceIsThresholdedInTheReferenceOnly) {
  const fs::path table = directory.create_file("t.txt", "1\t2\tdog\t0.9\n3\t4\tdog\t0.5\n");
  EXPECT_EQ(score_files({.reference = table, .predictions = table}).metrics.get_value(Metric::kEventF1Micro), 2.0 / 3);
}

TEST_F(ScoreCommandTest, DurationsAllowMissingHeaderAndMatchByPathSuffix) {
  durations_path = directory.create_file("d.csv", "/data/a,10.0\n/data/b,10.0\n");
  expect_all_metrics_equal(run_score_command("./a.wav\t1\t2\tcat\nb.wav\n", "audio\\a.wav\t1\t2\tcat\n"), 1);
}

TEST_F(ScoreCommandTest, PointLabelsGiveFiniteScores) {
  const Json report =
      Json::parse(run_score_command("a.wav\t1.5\t1.5\tcat\nb.wav\n", "a.wav\t1.45\t1.55\tcat\n").stdout_text);
  EXPECT_EQ(report["event_f1_macro"], 1);
  for (const auto& [name, value] : report.items()) EXPECT_FALSE(value.is_null()) << name;
}

TEST_F(ScoreCommandTest, RejectsInvalidInput) {
  const auto expect_input_error = [](const ProcessResult& outcome, const char* message) {
    EXPECT_EQ(outcome.exit_status, 2);
    EXPECT_THAT(outcome.stderr_text, HasSubstr(message));
  };
  expect_input_error(run_score_command("c.wav\t1\t2\tcat\n", ""), "has no duration for c.wav");
  expect_input_error(run_score_command("a.wav\n", ""), "has no events");
  expect_input_error(run_score_command("a.wav\t1\t2\tcat\n", "a.wav\t1\t2\tCat\n"), "Use one spelling");
  expect_input_error(
      run_subprocess(make_program_command("sed_dist") + StringList{"score", "--reference", durations_path}),
      "nothing to score");
  EXPECT_THAT(capture_input_error([&] {
                read_frame_scores(directory.create_file("s.tsv", "onset\toffset\tcat\n0\t1\t0.5\n2\t3\t0.5\n"));
              }),
              HasSubstr("s.tsv:3: the frame is from 2 to 3 s, but must start at 1 s"));
  EXPECT_THAT(capture_input_error(
                  [&] { read_frame_scores(directory.create_file("s.tsv", "onset\toffset\tcat\n0\t1\tnan\n")); }),
              HasSubstr("s.tsv:2: cat is 'nan'"));
}

// A dense [clip, class] array of counts would take 320 MB for each metric.
TEST_F(ScoreCommandTest, MemoryIsBoundedForManyClassesAndClips) {
  std::string reference_rows;
  std::string predicted_rows;
  std::string duration_rows = "filename\tduration\n";
  for (int clip = 0; clip < 20'000; ++clip) {
    reference_rows += format_string("{0}.wav\t1\t3\tc{1}\n{0}.wav\t5\t7\tc{1}\n", clip, clip % 500);
    predicted_rows += format_string("{0}.wav\t1\t3\tc{1}\n{0}.wav\t5\t7\tc{2}\n", clip, clip % 500, (clip + 1) % 500);
    duration_rows += format_string("{}.wav\t10\n", clip);
  }
  durations_path = directory.create_file("d.tsv", duration_rows);
  const ProcessResult outcome = run_score_command(reference_rows, predicted_rows);
  // The child's peak RSS includes that of the forking test process, which has LibTorch loaded.
  EXPECT_LT(outcome.peak_rss_bytes, run_subprocess({"true"}).peak_rss_bytes + 40'000'000);
  const Json report = Json::parse(outcome.stdout_text);
  EXPECT_EQ(report["event_f1_macro"], 0.5);
  EXPECT_NEAR(report["psds"], 0.5 * (1 - 40 / (20'000 * 10 / 3600.0) / 100), 1e-9);
}

}  // namespace
}  // namespace sed
