#include <ATen/ATen.h>

#include <csignal>

#include "support/corpus.h"

namespace sed {
namespace {

constexpr FileFormat kCheckpointFileFormat{"sed_dist checkpoint", 1};

class SuspendedRankTest : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(, SuspendedRankTest, testing::Values("stage1", "stage2"),
                         [](const auto& param_info) { return param_info.param; });

TEST_P(SuspendedRankTest, JobFailsAfterTimeout) {
  const TinyCorpus corpus;
  const std::string& stage = GetParam();
  Subprocess job(corpus.make_command(
      3, stage, "run", {stage + ".epochs=5000", "stage2.plateau_patience=5000", "run.deadline_seconds=6"}));
  ASSERT_TRUE(wait_until([&] {
    return !read_training_log(corpus.get_output_path("run") / (stage == "stage1" ? stage : "stage2/beta0.7_fold0"))
                .empty();
  }));
  ::kill(job.list_child_pids().at(1), SIGSTOP);
  const ProcessResult outcome = job.wait();
  EXPECT_EQ(outcome.exit_status, 1);
  EXPECT_THAT(outcome.stderr_text, AllOf(HasSubstr("has not responded for 6 s"), Not(HasSubstr("the job beta"))));
}

/// Fills one checkpoint tensor with finite values that overflow in the forward pass. Returns the file's new bytes.
std::string inject_overflow(const fs::path& path, const std::string& tensor_name) {
  TensorFile file = read_safetensors(path, kCheckpointFileFormat);
  file.tensors.at(tensor_name).fill_(3e38);
  write_safetensors(path, kCheckpointFileFormat, file);
  return read_file_bytes(path);
}

TEST(TrainingDivergence, InStage1AbortsRunWithoutWritingCheckpoint) {
  const TinyCorpus corpus;
  run_checked(corpus.make_command(0, "stage1", "run", {"stage1.epochs=1"}));
  const fs::path checkpoint_path = corpus.get_output_path("run/stage1/checkpoint.safetensors");
  const std::string original_bytes = inject_overflow(checkpoint_path, "student.blocks.1.conv.weight");
  const ProcessResult outcome = run_subprocess(corpus.make_command(2, "stage1", "run", {"run.checkpoint_seconds=0"}));
  EXPECT_EQ(outcome.exit_status, 1);
  EXPECT_EQ(count_occurrences(outcome.stderr_text, "training diverged"), 1);
  EXPECT_TRUE(read_file_bytes(checkpoint_path) == original_bytes);
}

TEST(TrainingDivergence, InStage2FailsOneJobAndIsRecordedInResults) {
  const TinyCorpus corpus;
  run_checked(corpus.make_command(0, "stage2", "run", {"stage2.epochs=1"}));
  const fs::path checkpoint_path = corpus.get_output_path("run/stage2/beta1.0_fold0/checkpoint.safetensors");
  const std::string original_bytes = inject_overflow(checkpoint_path, "student.blocks.1.conv.weight");
  EXPECT_THAT(run_checked(corpus.make_command(2, "run", "run")).stderr_text,
              HasSubstr("the ensemble beta1.0 lacks beta1.0_fold0"));
  const Json results = read_json(corpus.get_output_path("run/results.json"));
  EXPECT_THAT(results["jobs"][2]["error"].get<std::string>(), HasSubstr("diverged"));
  EXPECT_EQ(results["ensembles"][1]["missing"], Json({"beta1.0_fold0"}));
  EXPECT_EQ(results["ensembles"][0]["members"].size(), 2);
  EXPECT_TRUE(read_file_bytes(checkpoint_path) == original_bytes);
}

}  // namespace
}  // namespace sed
