#include <csignal>

#include "support/corpus.h"

namespace sed {
namespace {

class ResumeTest : public testing::Test {
 protected:
  void expect_files_match_baseline(const StringList& names) const {
    for (const std::string& name : names) {
      EXPECT_TRUE(read_file_bytes(corpus.get_output_path("baseline") / name) ==
                  read_file_bytes(corpus.get_output_path("run") / name))
          << name << " differs";
    }
  }

  void expect_run_matches_baseline() const {
    expect_files_match_baseline({"stage1/checkpoint.safetensors", "stage1/log.jsonl", "stage1/student.safetensors",
                                 "stage1/teacher.safetensors", "stage2/beta0.7_fold1/log.jsonl", "model.safetensors",
                                 "results.json"});
  }

  [[nodiscard]] bool wait_for_file(const std::string& name) const {
    return wait_until([&] { return fs::exists(corpus.get_output_path("run") / name); });
  }

  TinyCorpus corpus;
  StringList long_epoch_settings = {"stage1.steps_per_epoch=30", "stage2.steps_per_epoch=25"};
};

TEST_F(ResumeTest, IsBitwiseIdenticalAfterSignalInEachStage) {
  run_checked(corpus.make_command(2, "run", "baseline", long_epoch_settings));
  for (const char* trigger_file : {"stage1/log.jsonl", "stage2/beta0.7_fold0/log.jsonl"}) {
    Subprocess job(corpus.make_command(2, "run", "run", long_epoch_settings));
    ASSERT_TRUE(wait_for_file(trigger_file));
    job.send_signal(SIGUSR1);
    const ProcessResult outcome = job.wait();
    EXPECT_EQ(outcome.exit_status, 75) << outcome.stderr_text;
    EXPECT_EQ(count_occurrences(outcome.stderr_text, "Progress is saved"), 1);
  }
  run_checked(corpus.make_command(2, "run", "run", long_epoch_settings));
  expect_run_matches_baseline();
}

TEST_F(ResumeTest, IsBitwiseIdenticalAfterRankIsKilledInEachStage) {
  run_checked(corpus.make_command(2, "run", "baseline", long_epoch_settings));
  for (const char* trigger_file :
       {"stage1/checkpoint.previous.safetensors", "stage2/beta1.0_fold0/checkpoint.previous.safetensors"}) {
    Subprocess job(corpus.make_command(2, "run", "run", long_epoch_settings + StringList{"run.checkpoint_seconds=0"}));
    ASSERT_TRUE(wait_for_file(trigger_file));
    ::kill(job.list_child_pids().at(0), SIGKILL);
    EXPECT_NE(job.wait().exit_status, 0);
  }
  EXPECT_THAT(run_checked(corpus.make_command(2, "run", "run", long_epoch_settings)).stderr_text,
              Not(HasSubstr("Stage 1")));
  expect_run_matches_baseline();
}

TEST_F(ResumeTest, FallsBackToPreviousCheckpointIfLatestIsCorrupt) {
  run_checked(corpus.make_command(0, "run", "baseline", {"run.threads=2"}));
  run_checked(corpus.make_command(0, "stage1", "run", {"run.threads=2", "stage1.epochs=2"}));
  flip_byte(corpus.get_output_path("run") / "stage1/checkpoint.safetensors", 100'000);
  EXPECT_THAT(run_checked(corpus.make_command(0, "run", "run", {"run.threads=2"})).stderr_text,
              AllOf(HasSubstr("checkpoint.safetensors is corrupt"), HasSubstr("resuming after step 4")));
  expect_run_matches_baseline();
}

TEST_F(ResumeTest, AddingEpochsOrBetasArchivesStaleOutputs) {
  run_checked(corpus.make_command(0, "run", "baseline"));
  run_checked(corpus.make_command(0, "run", "run", {"stage1.epochs=2", "stage2.epochs=1", "stage2.betas=[0.7]"}));
  const std::string first_model = read_file_bytes(corpus.get_output_path("run") / "model.safetensors");
  run_checked(corpus.make_command(0, "run", "run", {"stage2.epochs=1", "stage2.betas=[0.7]"}));
  EXPECT_TRUE(read_file_bytes(corpus.get_output_path("run") / "superseded/1/model.safetensors") == first_model);
  EXPECT_THAT(run_checked(corpus.make_command(0, "run", "run", {"stage2.betas=[0.7]"})).stderr_text,
              Not(HasSubstr("epoch 1/")));
  EXPECT_THAT(run_checked(corpus.make_command(0, "run", "run")).stderr_text, Not(HasSubstr("beta0.7_fold")));
  expect_run_matches_baseline();
}

TEST_F(ResumeTest, RegeneratesCorruptOutputs) {
  run_checked(corpus.make_command(0, "run", "baseline"));
  fs::copy(corpus.get_output_path("baseline"), corpus.get_output_path("run"), fs::copy_options::recursive);
  for (const char* name : {"model", "pseudo_labels", "stage1/student", "stage2/beta1.0_fold1/scores"}) {
    fs::resize_file(corpus.get_output_path("run") / format_string("{}.safetensors", name), 400);
  }
  EXPECT_EQ(count_occurrences(run_checked(corpus.make_command(0, "run", "run")).stderr_text, "is corrupt"), 4);
  expect_run_matches_baseline();
}

TEST_F(ResumeTest, RetrainingStage1ArchivesDownstreamOutputs) {
  run_checked(corpus.make_command(0, "run", "run"));
  fs::remove_all(corpus.get_output_path("run/stage1"));
  run_checked(corpus.make_command(2, "stage1", "run"));
  for (const char* name : {"model.safetensors", "pseudo_labels.safetensors", "stage2"}) {
    EXPECT_FALSE(fs::exists(corpus.get_output_path("run") / name)) << name;
    EXPECT_TRUE(fs::exists(corpus.get_output_path("run/superseded/1") / name)) << name;
  }
}

TEST_F(ResumeTest, SignalToOneRankInStage2StopsAllRanks) {
  Subprocess job(corpus.make_command(2, "run", "run", {"stage2.epochs=5000", "stage2.plateau_patience=5000"}));
  ASSERT_TRUE(wait_for_file("stage2/beta1.0_fold0/log.jsonl"));
  ::kill(job.list_child_pids().at(1), SIGUSR1);
  EXPECT_EQ(job.wait().exit_status, 75);
}

TEST_F(ResumeTest, CompletedRunIsNoOpGivenOnlyRunDirectory) {
  const ProcessResult first_outcome = run_checked(corpus.make_command(0, "run", "run"));
  const auto modification_time = fs::last_write_time(corpus.get_output_path("run") / "model.safetensors");
  const ProcessResult second_outcome =
      run_checked(make_program_command("sed_dist") + StringList{"--out", corpus.get_output_path("run")});
  EXPECT_THAT(second_outcome.stderr_text, HasSubstr("already complete"));
  EXPECT_EQ(second_outcome.stdout_text, first_outcome.stdout_text);
  EXPECT_EQ(fs::last_write_time(corpus.get_output_path("run") / "model.safetensors"), modification_time);
}

TEST_F(ResumeTest, RejectsChangedSettingsOrDataAndReportsDifference) {
  run_checked(corpus.make_command(0, "stage1", "run"));
  const std::string config = read_file_bytes(corpus.get_output_path("run") / "config.toml");
  const ProcessResult changed_settings_outcome =
      run_subprocess(corpus.make_command(0, "run", "run", {"seed=5", "stage1.epochs=2"}));
  EXPECT_EQ(changed_settings_outcome.exit_status, 2);
  EXPECT_THAT(changed_settings_outcome.stderr_text,
              AllOf(HasSubstr("seed was 0, and is now 5"), HasSubstr("stage1.epochs was 3, and is now 2")));
  fs::remove(corpus.get_data_directory() / "audio/train/weak/weak00.wav");
  const ProcessResult changed_audio_outcome = run_subprocess(corpus.make_command(0, "run", "run", {"stage1.epochs=4"}));
  EXPECT_EQ(changed_audio_outcome.exit_status, 2);
  EXPECT_THAT(changed_audio_outcome.stderr_text, HasSubstr("dataset 'weak' have changed"));
  EXPECT_EQ(read_file_bytes(corpus.get_output_path("run") / "config.toml"), config);
  EXPECT_TRUE(fs::exists(corpus.get_output_path("run") / "stage1/student.safetensors"));
}

TEST_F(ResumeTest, RejectsConcurrentLaunchOfSameStage) {
  const Subprocess first_process(corpus.make_command(0, "stage1", "run", {"stage1.epochs=5000"}));
  ASSERT_TRUE(wait_for_file("stage1/log.jsonl"));
  const ProcessResult same_settings_outcome =
      run_subprocess(corpus.make_command(0, "stage1", "run", {"stage1.epochs=5000"}));
  EXPECT_EQ(same_settings_outcome.exit_status, 2);
  EXPECT_THAT(same_settings_outcome.stderr_text, HasSubstr("already running the stage 'stage1'"));
  const ProcessResult more_epochs_outcome =
      run_subprocess(corpus.make_command(0, "stage1", "run", {"stage1.epochs=6000"}));
  EXPECT_EQ(more_epochs_outcome.exit_status, 2);
  EXPECT_THAT(more_epochs_outcome.stderr_text, HasSubstr("is still running"));
}

TEST_F(ResumeTest, RunWithoutSoftLabelsKeyKeepsThresholdedLabels) {
  const fs::path table_path = corpus.get_data_directory() / "metadata/train/weak.tsv";
  write_file(table_path, "filename\tevent_labels\nweak00.wav\thigh\nweak01.wav\tlow\n");
  const StringList command = corpus.make_command(0, "stage1", "run", {"stage1.epochs=1"});
  run_checked(command);

  write_file(table_path,
             "filename\tevent_labels\tconfidence\nweak00.wav\thigh\t0.8\nweak00.wav\tlow\t0.3\nweak01.wav\tlow\t1\n");
  EXPECT_THAT(run_subprocess(command).stderr_text, HasSubstr("the labels of dataset 'weak' have changed"));

  // Without the key, the manifest is what 0.5.0 writes for the second table.
  const fs::path manifest_path = corpus.get_output_path("run/run.json");
  Json manifest = read_json(manifest_path);
  ASSERT_EQ(manifest.erase("soft_labels"), 1);
  write_json(manifest_path, manifest);
  run_checked(command);
  EXPECT_EQ(read_json(manifest_path).at("soft_labels"), false);
}

}  // namespace
}  // namespace sed
