#include <numeric>

#include "base/table.h"
#include "support/corpus.h"

namespace sed {
namespace {

StringList make_converging_settings() {
  return {"stage1.epochs=12", "stage1.steps_per_epoch=20", "stage1.learning_rate=0.01"};
}

/// Parses an HTML file in Python. Returns an object with the keys "tags", "links", "tables" and "plots".
Json parse_html_page(const fs::path& page) { return Json::parse(run_oracle({"read_page", page}).stdout_text); }

void rename_class(const TinyCorpus& corpus, const std::string& old_name, const std::string& new_name) {
  for (const std::string& table : list_files_by_suffix(corpus.get_data_directory() / "metadata", {".tsv"})) {
    std::string text = read_file_bytes(corpus.get_data_directory() / "metadata" / table);
    for (size_t position = text.find(old_name); position != std::string::npos;
         position = text.find(old_name, position + new_name.size()))
      text.replace(position, old_name.size(), new_name);
    write_file(corpus.get_data_directory() / "metadata" / table, text);
  }
}

TEST(ReportCommand, ShowsRunMetricsWithoutExternalResources) {
  const TinyCorpus corpus;
  run_checked(corpus.make_command(2, "report", "run", make_converging_settings()));
  const Json results = read_json(corpus.get_output_path("run/results.json"));
  const Json page = parse_html_page(corpus.get_output_path("run/report.html"));
  for (const std::string link : page["links"]) EXPECT_TRUE(link.starts_with('#') || link.starts_with("data:")) << link;

  const auto get_validation_f1 = [](const Json& model) { return model["validation"]["event_f1_macro"].get<double>(); };
  const auto [first_fold_f1, second_fold_f1] =
      std::pair(get_validation_f1(results["jobs"][0]), get_validation_f1(results["jobs"][1]));
  const std::string mean_and_deviation = format_string("{:.3f} ± {:.3f}", (first_fold_f1 + second_fold_f1) / 2,
                                                       std::abs(first_fold_f1 - second_fold_f1) / std::numbers::sqrt2);
  const Json& table = page["tables"][0];
  EXPECT_EQ(table[1][1], format_string("{:.3f}", get_validation_f1(results["stage1"])));
  EXPECT_EQ(table[3][1], mean_and_deviation);
  EXPECT_THAT(page["plots"].at("Event F1 on validation"), testing::Contains(mean_and_deviation));
  EXPECT_THAT(page["plots"].at("Event F1 for each class"), testing::IsSupersetOf({"high", "low"}));
  EXPECT_EQ(page["tags"]["image"], 6);
  EXPECT_EQ(page["tags"]["button"], page["tags"]["svg"]);

  const Json illustrations = read_json(corpus.get_output_path("run/illustrations.json"));
  for (const auto& [name, curve] : illustrations["final_curves"].items()) {
    const double sum =
        std::accumulate(curve.begin(), curve.end(), 0.0, [](double total, double value) { return total + value; });
    EXPECT_NEAR(sum / 201, results["ensemble"]["validation"][name], 0.01) << name;
  }
  EXPECT_GT(results["ensemble"]["validation"]["psds"], 0.2);
  EXPECT_GE(illustrations["clips"][0]["remark"], illustrations["clips"][1]["remark"]);
}

TEST(ReportCommand, EscapesClassAndRunNames) {
  const TinyCorpus corpus;
  rename_class(corpus, "high", "<script>");
  rename_class(corpus, "low", "a\"b{{ 1 }}&é");
  run_checked(corpus.make_command(0, "run", "<i>'x"));
  const Json page = parse_html_page(corpus.get_output_path("<i>'x/report.html"));
  EXPECT_EQ(page["tags"]["script"], 1);
  EXPECT_FALSE(page["tags"].contains("i"));
  EXPECT_THAT(page["plots"].at("Event F1 for each class"), testing::IsSupersetOf({"<script>", "a\"b{{ 1 }}&é"}));
}

TEST(ReportCommand, ComparesIncompleteRunsWithoutDatasets) {
  const TinyCorpus corpus;
  run_checked(corpus.make_command(0, "run", "complete"));
  run_checked(corpus.make_command(0, "stage1", "partial", {"model.network=crnn"}));
  fs::remove_all(corpus.get_data_directory());
  const auto run_comparison = [&](const std::string& other_run, const std::string& output_name) {
    return run_subprocess(make_program_command("sed_dist") + StringList{"report", corpus.get_output_path("complete"),
                                                                        corpus.get_output_path(other_run), "--out",
                                                                        corpus.get_output_path(output_name)});
  };
  EXPECT_THAT(run_comparison("partial", "both.html").stderr_text,
              HasSubstr("partial has not completed its report stage"));
  EXPECT_THAT(read_file_bytes(corpus.get_output_path("both.html")),
              AllOf(HasSubstr("complete: ensemble, β 0.7"), HasSubstr("partial: stage 1"),
                    HasSubstr("Settings that differ between the runs")));
  fs::remove(corpus.get_output_path("partial/results.json"));
  EXPECT_EQ(run_comparison("partial", "both.html").exit_status, 0);
  EXPECT_THAT(read_file_bytes(corpus.get_output_path("both.html")), HasSubstr("stage 1 has not finished"));

  EXPECT_THAT(run_comparison("complete/stage1", "both.html").stderr_text, HasSubstr("is not a run"));
  EXPECT_THAT(run_comparison("partial", "tiny.toml").stderr_text, HasSubstr("is not overwritten"));
  EXPECT_THAT(run_comparison("partial", "complete").stderr_text, HasSubstr("a run's own report"));
  EXPECT_THAT(run_subprocess(make_program_command("sed_dist") +
                             StringList{"report", "--out", corpus.get_output_path("none.html")})
                  .stderr_text,
              HasSubstr("no run to report on"));
  write_file(corpus.get_output_path("partial/results.json"),
             R"({"stage1": {"validation": {"event_f1_macro": "high"}}})");
  EXPECT_EQ(run_comparison("partial", "both.html").exit_status, 2);
}

TEST(ReportCommand, DoesNotOverwriteForeignReportFile) {
  const TinyCorpus corpus;
  write_file(corpus.get_output_path("run/report.html"), "user data");
  EXPECT_THAT(run_checked(corpus.make_command(0, "run", "run")).stderr_text,
              HasSubstr("was not generated by sed_dist"));
  EXPECT_EQ(read_file_bytes(corpus.get_output_path("run/report.html")), "user data");
}

TEST(ExplainCommand, GradCamMassIsConcentratedInsideEvent) {
  const TinyCorpus corpus;
  StringList command =
      make_program_command("sed_dist") + StringList{"explain", "--out", corpus.get_output_path("maps.html")};
  for (const std::string network : {"crnn", "rcrnn", "ska_rcrnn"}) {
    run_checked(
        corpus.make_command(0, "stage1", network, make_converging_settings() + StringList{"model.network=" + network}));
    command = command + StringList{"--model", corpus.get_output_path(network) / "stage1/student.safetensors"};
  }
  write_audio(corpus.get_output_path("a.wav"), make_tone(3000, 2.4, 3, 4), 16'000);
  write_file(corpus.get_output_path("a.txt"), "2.4\t3\thigh\n");
  command.push_back(corpus.get_output_path("a.wav"));
  write_file(corpus.get_output_path("table.tsv"),
             run_checked(command + StringList{"--labels", corpus.get_output_path("a.txt"), "--at", "3.5"}).stdout_text);
  const Table table(corpus.get_output_path("table.tsv"), {"filename"});
  ASSERT_EQ(table.rows().size(), 3);
  for (const Table::Row& row : table.rows()) {
    EXPECT_GT(table.get_number(row, table.get_column_index("mass_inside")), 0.6) << row[1];
    EXPECT_NEAR(table.get_number(row, table.get_column_index("time_inside")), 0.3, 0.05);
  }
  EXPECT_EQ(count_occurrences(read_file_bytes(corpus.get_output_path("maps.html")), "<image"), 6);

  EXPECT_THAT(run_subprocess(command + StringList{"--class", "hihg"}).stderr_text, HasSubstr("Did you mean 'high'?"));
  EXPECT_THAT(run_subprocess(command + StringList{"--at", "5"}).stderr_text, HasSubstr("a.wav is 4.0 s"));
  EXPECT_THAT(run_subprocess(command + StringList{"--block", "7"}).stderr_text, HasSubstr("are 0 to 6"));
}

}  // namespace
}  // namespace sed
