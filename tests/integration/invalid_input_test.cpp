#include <fstream>

#include "support/corpus.h"

namespace sed {
namespace {

void expect_command_rejected(const StringList& command, const std::string& expected_message) {
  const ProcessResult outcome = run_subprocess(command);
  EXPECT_EQ(outcome.exit_status, 2) << outcome.stderr_text;
  EXPECT_EQ(count_occurrences(outcome.stderr_text, "error"), 1) << outcome.stderr_text;
  EXPECT_THAT(outcome.stderr_text, HasSubstr(expected_message));
}

TEST(InvalidInput, AllRanksExitWithOneErrorBeforeWritingOutput) {
  const TinyCorpus corpus;
  expect_command_rejected(corpus.make_command(3, "run", "run", {"stage1.epocs=1"}), "Did you mean 'stage1.epochs'?");
  expect_command_rejected(corpus.make_command(3, "run", "run", {"model.network=vgg"}), "must be one of crnn, ");
  expect_command_rejected(corpus.make_command(3, "run", "run") + StringList{"--fast"}, "--fast");
  expect_command_rejected(corpus.make_command(0, "train", "run"), "train");
  expect_command_rejected(corpus.make_command(3, "distil", "run"), "--set distil.epochs=");
  expect_command_rejected(corpus.make_command(3, "run", "run", {"model.mask_by_tags=true"}),
                          "Set stage2.weak_weight above 0");
  std::ofstream(corpus.get_data_directory() / "metadata/train/synthetic.tsv", std::ios::app)
      << "x.wav\t1\tlater\tlow\n";
  expect_command_rejected(corpus.make_command(3, "run", "run"), "synthetic.tsv:22: offset is 'later'");
  fs::remove_all(corpus.get_data_directory() / "audio/train/synthetic");
  expect_command_rejected(corpus.make_command(3, "run", "run"), "audio/train/synthetic, does not exist");
  fs::remove_all(corpus.get_data_directory() / "metadata");
  expect_command_rejected(corpus.make_command(3, "run", "run"), "no labels to train on");
  fs::remove_all(corpus.get_data_directory());
  expect_command_rejected(make_program_command("sed_preprocess", 3) +
                              StringList{"--data", corpus.get_data_directory(), "--out", corpus.get_output_path("run")},
                          "the data directory " + corpus.get_data_directory().string() + " does not exist");
  EXPECT_FALSE(fs::exists(corpus.get_output_path("run")));
}

TEST(InvalidInput, RunDirectoryIsReusableAfterTagMaskingIsRejected) {
  const TinyCorpus corpus;
  expect_command_rejected(
      corpus.make_command(2, "stage1", "run", {"model.mask_by_tags=true", "stage2.weak_weight=1", "batch.weak=0"}),
      "needs weak clips");
  run_checked(corpus.make_command(0, "stage1", "run", {"stage1.epochs=1"}));
}

TEST(InvalidInput, RejectsUnwritableOrConflictingOutputDirectory) {
  const TinyCorpus corpus;
  write_file(corpus.get_output_path("file"), "user data");
  expect_command_rejected(corpus.make_command(2, "run", "file"), "cannot write");
  expect_command_rejected(corpus.make_command(2, "run", "/proc/read-only"), "cannot write /proc/read-only");
  write_file(corpus.get_output_path("directory") / "config.toml", "user data");
  expect_command_rejected(corpus.make_command(2, "run", "directory"), "config.toml already exists");
  EXPECT_EQ(read_file_bytes(corpus.get_output_path("directory") / "config.toml"), "user data");
}

TEST(InvalidInput, WriteFailureAbortsRunAndPreservesCheckpoints) {
  const TinyCorpus corpus;
  run_checked(corpus.make_command(0, "run", "baseline"));
  run_checked(corpus.make_command(0, "stage1", "run", {"stage1.epochs=2"}));
  const StringList file_size_limit = {"sh", "-c", "ulimit -f 200 && exec \"$@\"", "sh"};  // smaller than a checkpoint
  for (const char* stage : {"stage1", "run"}) {
    const ProcessResult outcome = run_subprocess(file_size_limit + corpus.make_command(0, stage, "run"));
    EXPECT_EQ(outcome.exit_status, 1);
    EXPECT_THAT(outcome.stderr_text,
                testing::ContainsRegex("error: cannot write .*checkpoint.safetensors: File too large"));
    EXPECT_THAT(run_checked(corpus.make_command(0, stage, "run")).stderr_text, Not(HasSubstr("stage 1 epoch 2/")));
  }
  EXPECT_TRUE(read_file_bytes(corpus.get_output_path("run/model.safetensors")) ==
              read_file_bytes(corpus.get_output_path("baseline/model.safetensors")));
}

TEST(InvalidInput, MissingClipsAreReportedAndSkipped) {
  const TinyCorpus corpus;
  fs::remove(corpus.get_data_directory() / "audio/train/synthetic/strong04.wav");
  write_file(corpus.get_data_directory() / "audio/validation/validation/test01.wav", "");
  EXPECT_EQ(
      count_occurrences(run_checked(corpus.make_command(2, "stage1", "run")).stderr_text, "1 missing or unreadable"),
      2);
  EXPECT_THAT(read_file_bytes(corpus.get_output_path("run") / "skipped.tsv"),
              AllOf(HasSubstr("strong04.wav\tmissing"), HasSubstr("test01.wav")));
  EXPECT_EQ(read_json(corpus.get_output_path("run") / "results.json")["stage1"]["validation"]["clips"], 9);
}

}  // namespace
}  // namespace sed
