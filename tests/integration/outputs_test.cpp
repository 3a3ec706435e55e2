#include "base/hash.h"
#include "models/model_file.h"
#include "support/corpus.h"

// Tests of output files and overwrite protection. A foreign file is one that sed_dist did not write.
namespace sed {
namespace {

StringList make_single_job_settings() {
  return {"stage1.epochs=1", "stage2.folds=1", "stage2.betas=[1.0]", "stage2.epochs=1"};
}

TEST(OutputFiles, DetectOverwritesOnlyItsOwnScoreTables) {
  const TemporaryDirectory directory;
  write_audio(directory / "dawn.wav", make_tone(1000, 0.2, 0.7, 1), 16'000);
  const StringList command =
      make_program_command("sed_dist") + StringList{"detect",
                                                    "--model",
                                                    get_source_directory() / "tests/released/0.1.0/model.safetensors",
                                                    directory / "dawn.wav",
                                                    "--scores",
                                                    directory / ""};
  run_checked(command);
  run_checked(command);
  for (const char* table : {"onset\toffset\tevent_label\n0\t1\ttone\n", "onset\toffset\ttone\n0.2\t0.7\t1\n"}) {
    const fs::path path = directory.create_file("dawn.tsv", table);
    const ProcessResult outcome = run_subprocess(command);
    EXPECT_EQ(outcome.exit_status, 2);
    EXPECT_THAT(outcome.stderr_text, HasSubstr("dawn.tsv exists"));
    EXPECT_EQ(read_file_bytes(path), table);
  }
}

TEST(OutputFiles, PreprocessingListsEachRecordingInSplitOrSkippedTable) {
  const TinyCorpus corpus;
  const fs::path unlabelled_directory = corpus.get_data_directory() / "audio/train/unlabel_in_domain";
  fs::remove(corpus.get_data_directory() / "metadata/train/unlabel_in_domain.tsv");
  fs::copy_file(corpus.get_data_directory() / "audio/validation/validation/test03.wav",
                unlabelled_directory / "copy.wav");
  fs::rename(unlabelled_directory / "unlabelled00.wav", unlabelled_directory / "=1+1.wav");
  const StringList command =
      make_program_command("sed_preprocess") + StringList{"--config", corpus.get_output_path("tiny.toml"),
                                                          "--data",   corpus.get_data_directory(),
                                                          "--out",    corpus.get_output_path("run")};
  EXPECT_THAT(run_checked(command).stderr_text, AllOf(HasSubstr("recordings"), HasSubstr("an output frame is 0.064")));
  EXPECT_EQ(
      read_file_bytes(corpus.get_output_path("run/skipped.tsv")),
      "set\tfilename\treason\nunlabelled\tcopy.wav\ta copy of the test recording test03.wav of the set 'validation'\n");
  const std::string split_table = read_file_bytes(corpus.get_output_path("run/split.tsv"));
  EXPECT_THAT(split_table,
              AllOf(testing::StartsWith("set\tfilename\tsplit\n"), HasSubstr("unlabelled\t./=1+1.wav\ttrain\n")));
  EXPECT_EQ(count_occurrences(split_table, "\ttrain\n"), 16 + 6 + 7);
  EXPECT_EQ(count_occurrences(split_table, "\theld_out\n"), 4);
  EXPECT_EQ(count_occurrences(split_table, "\ttest\n"), 10);

  write_file(corpus.get_output_path("run/split.tsv"), "the user's own split");
  EXPECT_EQ(run_subprocess(command).exit_status, 2);
  EXPECT_EQ(read_file_bytes(corpus.get_output_path("run/split.tsv")), "the user's own split");
}

TEST(OutputFiles, FormulaFilenameIsEscapedByExplainButNotByDetect) {
  const TemporaryDirectory directory;
  write_audio(directory / "=1+1.wav", make_tone(1000, 0.2, 0.7, 1), 16'000);
  const StringList model_option = {"--model", get_source_directory() / "tests/released/0.1.0/model.safetensors"};
  EXPECT_THAT(run_checked(make_program_command("sed_dist") +
                          StringList{"explain", directory / "=1+1.wav", "--out", directory / "a.html"} + model_option)
                  .stdout_text,
              HasSubstr("\n./=1+1.wav\t"));
  EXPECT_THAT(run_checked(make_program_command("sed_dist") +
                          StringList{"detect", directory / "", "--threshold", "0.01"} + model_option)
                  .stdout_text,
              HasSubstr("\n=1+1.wav\t"));
}

void expect_foreign_file_rejected(const TinyCorpus& corpus, const std::string& name) {
  SCOPED_TRACE(name);
  const fs::path path = corpus.get_output_path("run") / name;
  write_file(path, R"({"accuracy": 0.9})");
  const ProcessResult outcome = run_subprocess(corpus.make_command(0, "run", "run", make_single_job_settings()));
  EXPECT_EQ(outcome.exit_status, 2);
  EXPECT_THAT(outcome.stderr_text, AllOf(HasSubstr(path.string()), Not(HasSubstr("rank(s)"))));
  EXPECT_EQ(read_file_bytes(path), R"({"accuracy": 0.9})");
  fs::remove(path);
}

TEST(OutputFiles, NewRunRejectsForeignFileBeforeWritingOutput) {
  const TinyCorpus corpus;
  for (const char* name : {"model.safetensors", "results.json", "ensembles.json", "pseudo_labels.safetensors",
                           "split.tsv", "skipped.tsv"}) {
    expect_foreign_file_rejected(corpus, name);
    EXPECT_TRUE(fs::is_empty(corpus.get_output_path("run"))) << name;
  }
}

TEST(OutputFiles, ResumedRunRejectsForeignFileAndArchivesOtherModel) {
  const TinyCorpus corpus;
  run_checked(corpus.make_command(0, "stage1", "run", make_single_job_settings()));
  for (const char* name : {"model.safetensors", "results.json", "pseudo_labels.safetensors"})
    expect_foreign_file_rejected(corpus, name);
  const fs::path other_model = get_source_directory() / "tests/released/0.1.0/model.safetensors";
  fs::copy_file(other_model, corpus.get_output_path("run/model.safetensors"));
  const ProcessResult outcome = run_checked(corpus.make_command(
      0, "ensemble", "run", make_single_job_settings() + StringList{"ensemble.compare_stage1=true"}));
  EXPECT_TRUE(read_file_bytes(corpus.get_output_path("run/superseded/1/model.safetensors")) ==
              read_file_bytes(other_model));
  EXPECT_THAT(outcome.stderr_text, HasSubstr("keeps ensemble.compare_stage1=false"));
}

TEST(OutputFiles, RemovesStaleMetricsTargetsAndKeepsForeignFiles) {
  const TinyCorpus corpus;
  const TemporaryDirectory targets;
  const std::string prefix = to_hex(hash_bytes(fs::weakly_canonical(corpus.get_output_path("run")).string()));
  const fs::path foreign_file = targets.create_file(prefix + "-notes.txt", "");
  const fs::path stale_file = targets.create_file(prefix + "-7-0.json", "[]");
  const StringList overrides = {"stage1.epochs=1", "run.metrics=true",
                                "run.metrics_targets=" + (targets / "").string()};
  EXPECT_THAT(run_checked(corpus.make_command(0, "stage1", "run", overrides)).stderr_text,
              Not(HasSubstr("cannot serve metrics")));
  EXPECT_TRUE(fs::exists(foreign_file));
  EXPECT_FALSE(fs::exists(stale_file));
}

TEST(OutputFiles, RetrainingArchivesTheExportWithItsModel) {
  const TinyCorpus corpus;
  run_checked(corpus.make_command(0, "ensemble", "run", make_single_job_settings()));
  const StringList export_command =
      make_program_command("sed_dist") + StringList{"export", "--model", corpus.get_output_path("run")};
  run_checked(export_command);
  const std::string first_export = read_file_bytes(corpus.get_output_path("run/model.onnx"));
  run_checked(corpus.make_command(0, "ensemble", "run", make_single_job_settings() + StringList{"stage2.epochs=2"}));
  EXPECT_TRUE(read_file_bytes(corpus.get_output_path("run/superseded/1/model.onnx")) == first_export);
  run_checked(export_command);
  EXPECT_FALSE(read_file_bytes(corpus.get_output_path("run/model.onnx")) == first_export);
}

TEST(OutputFiles, CorruptJsonFileIsReportedWithStatus2) {
  const TinyCorpus corpus;
  const ProcessResult untrained = run_checked(
      corpus.make_command(0, "ensemble", "run", make_single_job_settings() + StringList{"events.threshold=1"}));
  EXPECT_THAT(untrained.stdout_text, HasSubstr("warning: the event F1 on 'held_out' is only 0.000"));
  const std::string manifest_prefix = R"({"format": "sed_dist run", "format_version": 1)";
  const std::vector<std::pair<std::string, std::string>> corrupt_files = {
      {"run.json", manifest_prefix + "}"},
      {"run.json", manifest_prefix + R"(, "data": [1], "settings": 2})"},
      {"run.json", manifest_prefix + R"(, "data": {}, "settings": {}, "decoder_version": "2"})"},
      {"run.json", manifest_prefix},
      {"ensembles.json", "{}"},
      {"stage1/result.json", R"({"best_epoch": 1})"},
      {"stage2/beta1.0_fold0/result.json", "[]"}};
  for (const auto& [name, text] : corrupt_files) {
    const std::string original = read_file_bytes(corpus.get_output_path("run") / name);
    write_file(corpus.get_output_path("run") / name, text);
    const ProcessResult outcome = run_subprocess(
        corpus.make_command(0, "ensemble", "run", make_single_job_settings() + StringList{"events.threshold=1"}));
    EXPECT_EQ(outcome.exit_status, 2) << text;
    EXPECT_THAT(outcome.stderr_text, HasSubstr(name + " is corrupt"));
    write_file(corpus.get_output_path("run") / name, original);
  }
}

TEST(FinalModel, IsStage1StudentIfStage2ScoresLower) {
  const TinyCorpus corpus;
  // With a threshold of 0, every pseudo-label is 1.
  run_checked(corpus.make_command(
      0, "run", "run",
      make_single_job_settings() + StringList{"stage1.epochs=3", "stage1.steps_per_epoch=30",
                                              "stage2.label_threshold=0", "stage2.learning_rate=0.1",
                                              "ensemble.compare_stage1=true"}));
  const Json results = read_json(corpus.get_output_path("run/results.json"));
  ASSERT_GT(results["stage1"]["held_out"]["event_f1_macro"], results["ensembles"][0]["held_out"]["event_f1_macro"]);
  EXPECT_EQ(results["ensemble"]["name"], "stage1");
  EXPECT_TRUE(read_file_bytes(corpus.get_output_path("run/model.safetensors")) ==
              read_file_bytes(corpus.get_output_path("run/stage1/student.safetensors")));
}

TEST(FinalModel, Detects30MillisecondEventsWithDefaultFilter) {
  const TemporaryDirectory directory;
  for (int i = 0; i < 30; ++i) {
    const double onset = (RngKey(i) / "onset").uniform(0.1, 0.85);
    const fs::path stem = directory / (i < 20 ? "train" : "test") / std::to_string(i);
    write_audio(stem.string() + ".wav", make_tone(3000, onset, onset + 0.03, 1, 16'000, RngKey(i)), 16'000);
    write_file(stem.string() + ".txt", format_string("{}\t{}\tclick\n", onset, onset + 0.03));
  }
  const fs::path config = directory.create_file("short.toml", R"(
extends = "small"
data.sets = [{ role = "strong", audio = "train" }, { role = "test", audio = "test" }]
features.clip_seconds = 1
model.width = 8
stage1 = { epochs = 4, steps_per_epoch = 60, ramp_epochs = 1, learning_rate = 0.01 }
)");
  run_checked(make_program_command("sed_dist") +
              StringList{"ensemble", "--config", config, "--out", directory / "run"});
  EXPECT_EQ(load_model(directory / "run/model.safetensors", {}).at(0).spec().rules.at(0).median_frames, 1);
  EXPECT_GE(read_json(directory / "run/results.json")["ensemble"]["test"]["event_f1_macro"], 0.9);
}

}  // namespace
}  // namespace sed
