#include "base/stopwatch.h"
#include "models/model_file.h"
#include "support/corpus.h"

namespace sed {
namespace {

TEST(Pipeline, DemoReachesMinimumF1OnBuiltInCorpus) {
  const TemporaryDirectory directory;
  const ProcessResult outcome =
      run_checked(make_program_command("sed_dist", 2) + StringList{"--out", directory / "run"});
  EXPECT_THAT(outcome.stderr_text, HasSubstr("built-in corpus"));
  EXPECT_GE(read_json(directory / "run/results.json")["ensemble"]["validation"]["event_f1_macro"], 0.7);
}

TEST(Pipeline, ScoresEveryJobAndEnsembleOnEveryTestSet) {
  const TinyCorpus corpus;
  corpus.add_test_dataset("eval/public", 5);
  const ProcessResult outcome = run_checked(corpus.make_command(8, "run", "run", {"stage2.folds=3"}));
  const Json results = read_json(corpus.get_output_path("run") / "results.json");
  ASSERT_EQ(results["jobs"].size(), 6);
  ASSERT_EQ(results["ensembles"].size(), 2);
  for (const char* section : {"jobs", "ensembles"}) {
    for (const Json& model : results[section]) {
      EXPECT_THAT(outcome.stdout_text, HasSubstr(model["name"]));
      EXPECT_EQ(model.at("validation").at("clips"), 10);
      EXPECT_EQ(model.at("evaluation").at("clips"), 5);
      EXPECT_EQ(model.at("evaluation").at("used_for_selection"), false);
      EXPECT_EQ(model.at("held_out").at("used_for_selection"), true);
    }
  }
  for (const Json& candidate : results["ensembles"]) {
    EXPECT_GE(results["ensemble"]["held_out"]["event_f1_macro"], candidate["held_out"]["event_f1_macro"]);
  }
  const std::vector<Network> members = load_model(corpus.get_output_path("run") / "model.safetensors", {});
  ASSERT_EQ(members.size(), 3);
  const fs::path last_member_directory =
      corpus.get_output_path("run") / "stage2" / results["ensemble"]["members"][2].get<std::string>();
  EXPECT_EQ(compute_max_abs_difference(
                members[2].parameter_store().state_dict(),
                load_model(last_member_directory / "model.safetensors", {})[0].parameter_store().state_dict()),
            0);
}

TEST(Pipeline, SelectsEpochWithBestHeldOutF1) {
  const TinyCorpus corpus;
  run_checked(corpus.make_command(0, "stage1", "run", {"stage1.epochs=25", "stage1.learning_rate=0.03"}));
  const Json result = read_json(corpus.get_output_path("run") / "results.json")["stage1"];
  const Json& best_f1 = result["held_out"]["event_f1_macro"];
  EXPECT_GT(best_f1, 0);
  for (const Json& line : read_training_log(corpus.get_output_path("run") / "stage1")) {
    const Json& score = line["held_out"]["event_f1_macro"];
    EXPECT_TRUE(line["epoch"] == result["best_epoch"] ? score == best_f1 : score <= best_f1) << line;
  }
}

TEST(Pipeline, FailedJobIsReportedExcludedAndRetriedOnResume) {
  const TinyCorpus corpus;
  run_checked(corpus.make_command(0, "label", "run"));
  const fs::path checkpoint_path = corpus.get_output_path("run") / "stage2/beta0.7_fold1/checkpoint.safetensors";
  write_file(checkpoint_path, "invalid");
  EXPECT_THAT(run_checked(corpus.make_command(2, "run", "run")).stderr_text,
              HasSubstr("the ensemble beta0.7 lacks beta0.7_fold1"));
  Json results = read_json(corpus.get_output_path("run") / "results.json");
  EXPECT_THAT(results["jobs"][1]["error"].get<std::string>(), HasSubstr("corrupt"));
  EXPECT_EQ(results["ensembles"][0]["members"], Json({"beta0.7_fold0"}));

  fs::remove(checkpoint_path);
  EXPECT_THAT(run_checked(corpus.make_command(2, "run", "run")).stderr_text, HasSubstr("1 of 4 jobs"));
  results = read_json(corpus.get_output_path("run") / "results.json");
  EXPECT_EQ(results["ensembles"][0]["members"].size(), 2);
}

TEST(Pipeline, TrainsOnStrongClipsOnly) {
  const TinyCorpus corpus;
  for (const char* relative_path :
       {"metadata/train/weak.tsv", "metadata/train/unlabel_in_domain.tsv", "audio/train/unlabel_in_domain"})
    fs::remove_all(corpus.get_data_directory() / relative_path);
  EXPECT_THAT(run_checked(corpus.make_command(2, "run", "run")).stderr_text, HasSubstr("stage 2 are skipped"));
  EXPECT_TRUE(read_file_bytes(corpus.get_output_path("run") / "model.safetensors") ==
              read_file_bytes(corpus.get_output_path("run") / "stage1/student.safetensors"));
}

TEST(Pipeline, TrainsWithoutUnlabelledClips) {
  const TinyCorpus corpus;
  for (const char* relative_path : {"metadata/train/unlabel_in_domain.tsv", "audio/train/unlabel_in_domain"})
    fs::remove_all(corpus.get_data_directory() / relative_path);
  EXPECT_THAT(run_checked(corpus.make_command(2, "run", "run")).stderr_text,
              AllOf(HasSubstr("steps of 5 clips"), HasSubstr("Pseudo-labelling 6 clips")));
}

TEST(Pipeline, TrainsOnWeakClipsWithoutATestSet) {
  const TinyCorpus corpus;
  for (const char* relative_path : {"train/synthetic.tsv", "validation"})
    fs::remove_all(corpus.get_data_directory() / "metadata" / relative_path);
  EXPECT_THAT(run_checked(corpus.make_command(2, "run", "run")).stderr_text, HasSubstr("no test set"));
  EXPECT_THAT(load_model(corpus.get_output_path("run") / "model.safetensors", {}).at(1).spec().classes,
              ElementsAre("high", "low"));
}

TEST(Pipeline, ReusesShardsFromSedPreprocess) {
  const TinyCorpus corpus;
  run_checked(make_program_command("sed_preprocess", 3) + StringList{"--config", corpus.get_output_path("tiny.toml"),
                                                                     "--data", corpus.get_data_directory(), "--out",
                                                                     corpus.get_output_path("first")});
  EXPECT_EQ(std::distance(fs::directory_iterator(corpus.get_output_path("first") / "features"), {}), 4);
  const ProcessResult outcome = run_checked(corpus.make_command(
      0, "stage1", "second", {"data.features=" + corpus.get_output_path("first/features").string()}));
  EXPECT_THAT(outcome.stderr_text, Not(HasSubstr("Features are in")));
  EXPECT_FALSE(fs::exists(corpus.get_output_path("second") / "features"));
}

TEST(Pipeline, TrainsInBf16) {
  const TinyCorpus corpus;
  run_checked(corpus.make_command(2, "stage1", "bf16", {"precision=bf16"}));
  run_checked(corpus.make_command(2, "stage1", "fp32", {"precision=fp32"}));
  const std::vector<Json> bf16_log = read_training_log(corpus.get_output_path("bf16/stage1"));
  const std::vector<Json> fp32_log = read_training_log(corpus.get_output_path("fp32/stage1"));
  ASSERT_EQ(bf16_log.size(), 3);
  ASSERT_EQ(fp32_log.size(), 3);
  for (size_t epoch = 0; epoch < bf16_log.size(); ++epoch) {
    // Training is deterministic, so equal losses would mean that both runs used fp32.
    EXPECT_NE(bf16_log[epoch].at("loss"), fp32_log[epoch].at("loss")) << "epoch " << epoch;
    EXPECT_NEAR(bf16_log[epoch].at("loss"), fp32_log[epoch].at("loss"), 0.05) << "epoch " << epoch;
  }
  const auto get_loss_decrease = [](const std::vector<Json>& log) {
    return log.front().at("loss").get<double>() - log.back().at("loss").get<double>();
  };
  ASSERT_GT(get_loss_decrease(fp32_log), 0.05);
  EXPECT_GT(get_loss_decrease(bf16_log), 0.75 * get_loss_decrease(fp32_log));
}

TEST(BenchCommand, PrintsOneLineOfJsonForEachTask) {
  for (const char* task : {"mean_teacher", "stage2", "inference"}) {
    const Json line =
        Json::parse(run_checked(make_program_command("sed_dist", 2) +
                                StringList{"bench", "--task", task, "--width", "8", "--batch", "3", "--frames", "41"})
                        .stdout_text);
    EXPECT_EQ(line["task"], task);
    EXPECT_EQ(line["batch"], 3);
    EXPECT_GT(line["clips_per_second"], 0);
  }
}

// The forward and backward passes each need one all-reduce per batch norm depth. The student, the teacher and both
// branches of a selective kernel share that all-reduce.
TEST(BenchCommand, CollectiveCountIsMinimal) {
  for (const auto& [network, batch_norm_depth, parameter_count] :
       {std::tuple("rcrnn", 12, 1'710'791), {"ska_rcrnn", 15, 2'050'231}}) {
    const Json line = Json::parse(run_checked(make_program_command("sed_dist", 2) +
                                              StringList{"bench", "--network", network, "--batch", "4", "--frames",
                                                         "16", "--steps", "1", "--device", "cpu"})
                                      .stdout_text);
    EXPECT_EQ(line["collectives_per_step"], 2 * batch_norm_depth + 4)
        << "the gradients are all-reduced in four buckets";
    EXPECT_NEAR(line["summed_bytes_per_step"].get<double>() / (4 * parameter_count), 1.01, 0.01);
  }
}

// At least half of a job's steps take its median time or longer, and all fit in the process's wall time. That gives a
// lower bound on the total rate under any load. One job's rate would be about a quarter of that bound.
TEST(BenchCommand, SumsThroughputOverJobs) {
  constexpr int kJobCount = 8;
  constexpr int kBatchSize = 3;
  constexpr int kStepCount = 20;
  const Stopwatch stopwatch;
  const ProcessResult outcome = run_checked(
      make_program_command("sed_dist") + StringList{"bench", "--device", "cpu", "--task", "stage2", "--width", "8",
                                                    "--frames", "161", "--batch", std::to_string(kBatchSize), "--steps",
                                                    std::to_string(kStepCount), "--jobs", std::to_string(kJobCount)});
  const double max_median_seconds = stopwatch.get_elapsed_seconds() / (0.5 * kStepCount);
  const Json line = Json::parse(outcome.stdout_text);
  EXPECT_EQ(line.at("jobs"), kJobCount);
  EXPECT_GE(line.at("clips_per_second").get<double>(), kJobCount * kBatchSize / max_median_seconds);
}

TEST(BenchCommand, RejectsSeveralJobsOnSeveralRanks) {
  const ProcessResult outcome =
      run_subprocess(make_program_command("sed_dist", 2) + StringList{"bench", "--task", "stage2", "--jobs", "2"});
  EXPECT_EQ(outcome.exit_status, 2);
  EXPECT_THAT(outcome.stderr_text, HasSubstr("--jobs"));
}

}  // namespace
}  // namespace sed
