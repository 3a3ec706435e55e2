#include "metrics/score_files.h"
#include "support/support.h"

namespace sed {
namespace {

class ScorerParityTest : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(, ScorerParityTest, testing::Range(0, 200, 50));

TEST_P(ScorerParityTest, MetricsMatchOnFiftyRandomCases) {
  const TemporaryDirectory directory;
  run_scoring_tool({get_source_directory() / "tests/parity/scoring.py", "random_cases", directory / "",
                    std::to_string(GetParam()), "50"});
  double max_error = 0;
  for (int seed = GetParam(); seed < GetParam() + 50; ++seed) {
    const fs::path case_directory = directory / std::to_string(seed);
    const ScoreRequest common_options{.reference = case_directory / "reference.tsv",
                                      .durations = case_directory / "durations.tsv"};
    ScoreRequest table_options = common_options;
    table_options.predictions = case_directory / "points/0.tsv";
    table_options.operating_points = case_directory / "points";
    ScoreRequest frame_score_options = common_options;
    frame_score_options.scores = case_directory / "scores";
    const Json actual = {{"tables", score_files(table_options)}, {"scores", score_files(frame_score_options)}};
    const Json expected = read_json(case_directory / "expected.json");
    for (const char* input : {"tables", "scores"}) {
      for (const auto& [name, value] : expected[input].items()) {
        EXPECT_NEAR(actual[input].at(name), value, 1e-9) << name << " from " << input << ", seed " << seed;
        max_error = std::max(max_error, std::abs(actual[input].at(name).get<double>() - value.get<double>()));
      }
    }
  }
  expect_within_tolerance("any metric", max_error, 1e-9);
}

TEST(ScorerParity, MetricsMatchOfficialToolsOnDesed) {
  SKIP_WITHOUT_SHARED();
  const fs::path desed_directory = get_shared_directory() / "desed";
  const StringList options = {"--reference",        desed_directory / "validation.tsv",
                              "--predictions",      desed_directory / "predictions.csv",
                              "--durations",        desed_directory / "validation_durations.tsv",
                              "--operating-points", desed_directory / "operating_points"};
  const Json actual =
      Json::parse(run_checked(make_program_command("sed_dist") + StringList{"score", "--json"} + options).stdout_text);
  const Json official_report = Json::parse(
      run_scoring_tool(StringList{get_source_directory() / "tests/reference/score.py"} + options).stdout_text);
  const Json stored_report = read_json(desed_directory / "expected.json");
  ASSERT_EQ(official_report.size(), 10);
  for (const auto& [name, value] : official_report.items()) {
    EXPECT_NEAR(actual.at(name), value, 1e-6) << name;
    // The stored values average cross-trigger rates over all classes, as early versions of psds_eval did, and not
    // over the other classes, as its current version and sed_scores_eval do.
    if (name != "psds_ct" && name != "psds2") {
      EXPECT_NEAR(actual.at(name), stored_report.at(name), 1e-6) << name;
    }
  }
}

}  // namespace
}  // namespace sed
