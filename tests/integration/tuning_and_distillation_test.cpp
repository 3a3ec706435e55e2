#include <ATen/ATen.h>

#include "models/model_file.h"
#include "support/corpus.h"

// Tests of the features that the configuration `best` enables: rule tuning, tag constraints and distillation.
namespace sed {
namespace {

NamedTensors read_file_tensors(const fs::path& path) { return read_safetensors(path).tensors; }

TEST(RuleTuningStage, StoresRulesInModelIndependentlyOfTestSets) {
  const TinyCorpus corpus;
  const StringList settings = {"events.tune=true", "events.threshold=0.999", "stage1.epochs=8", "stage2.betas=[1.0]"};
  run_checked(corpus.make_command(0, "run", "run", settings));
  const fs::path reference_path = corpus.get_data_directory() / "metadata/validation/validation.tsv";
  write_file(corpus.get_output_path("predictions.tsv"),
             run_checked(make_program_command("sed_dist") +
                         StringList{"detect", "--model", corpus.get_output_path("run"),
                                    corpus.get_data_directory() / "audio/validation/validation"})
                 .stdout_text);
  const Json metrics = Json::parse(
      run_checked(make_program_command("sed_dist") + StringList{"score", "--reference", reference_path, "--predictions",
                                                                corpus.get_output_path("predictions.tsv"), "--json"})
          .stdout_text);
  const Json results = read_json(corpus.get_output_path("run/results.json"))["ensemble"];
  EXPECT_GT(results["validation"]["event_f1_macro"], 0.5);
  EXPECT_EQ(metrics["event_f1_macro"], results["validation"]["event_f1_macro"]);
  EXPECT_EQ(
      results["held_out"]["tuned_rules"]["low"]["threshold"],
      load_model(corpus.get_output_path("run/model.safetensors"), {}).front().spec().get_class_rules().at(1).threshold);
  EXPECT_THAT(read_file_bytes(corpus.get_output_path("run/report.html")),
              AllOf(HasSubstr("Tuned on held_out"), HasSubstr("merge_ratio")));

  fs::remove(reference_path);
  fs::remove_all(corpus.get_data_directory() / "audio/validation");
  run_checked(corpus.make_command(0, "ensemble", "no_test_set", settings));
  EXPECT_EQ(read_file_bytes(corpus.get_output_path("no_test_set/model.safetensors")),
            read_file_bytes(corpus.get_output_path("run/model.safetensors")));
}

TEST(RuleTuningStage, RejectsRuleCountThatDiffersFromClassCount) {
  const TemporaryDirectory directory;
  const ModelSpec spec{.model = {.width = 8}, .classes = {"a", "b"}, .rules = {{0.1}, {0.2}, {0.3}}};
  save_model(directory / "model", spec, {Network(spec, {}).parameter_store().state_dict()});
  EXPECT_THAT(capture_input_error([&] { load_model(directory / "model", {}); }),
              HasSubstr("has 3 values, expected one for each of the 2 classes"));
}

// The first six recordings are weakly labelled, with alternating tags "high" and "low". Each has two 1 s clips.
TEST(PseudoLabelStage, RespectsRecordingLevelTags) {
  const TinyCorpus corpus;
  const auto generate_labels = [&](bool respect_tags) {
    const std::string run_name = format_string("{}", respect_tags);
    run_checked(corpus.make_command(
        0, "label", run_name,
        {"features.clip_seconds=1", "stage1.epochs=1", "stage2.binarise=false", "stage2.respect_tags=" + run_name}));
    return read_file_tensors(corpus.get_output_path(run_name) / "pseudo_labels.safetensors")
        .at("labels")
        .unflatten(0, {-1, 2})
        .flatten(1, 2);
  };
  const at::Tensor unconstrained_labels = generate_labels(false);
  const at::Tensor constrained_labels = generate_labels(true);
  const at::Tensor tags = at::eye(2).repeat({3, 1}).unsqueeze(1);
  EXPECT_LT(
      compute_max_abs_difference(constrained_labels.slice(0, 0, 6),
                                 tags * (unconstrained_labels / unconstrained_labels.amax(1, true)).slice(0, 0, 6)),
      2e-3);
  EXPECT_EQ(compute_max_abs_difference(constrained_labels.slice(0, 6), unconstrained_labels.slice(0, 6)), 0);
}

TEST(DistillationStage, IsIndependentOfRankCountAndRerunsWhenEnsembleChanges) {
  const TinyCorpus corpus;
  const StringList base_settings = {
      "precision=fp64",         "muon.scale=0.2",      "stage1.epochs=1",           "stage2.epochs=1",
      "stage2.cool_down=0.5",   "stage2.stretch=true", "stage2.filteraugment=true", "stage2.weak_weight=1",
      "stage1.unlabelled=false"};
  const StringList single_beta_settings = base_settings + StringList{"stage2.betas=[1.0]"};
  EXPECT_THAT(run_checked(corpus.make_command(0, "ensemble", "single_rank", single_beta_settings)).stderr_text,
              HasSubstr("4 steps of 5 clips"));
  fs::copy(corpus.get_output_path("single_rank"), corpus.get_output_path("multi_rank"), fs::copy_options::recursive);
  EXPECT_THAT(
      run_checked(corpus.make_command(0, "run", "single_rank", single_beta_settings + StringList{"distil.epochs=2"}))
          .stdout_text,
      AllOf(HasSubstr("\ndistilled "), HasSubstr("distil/model.safetensors")));
  run_checked(corpus.make_command(3, "distil", "multi_rank", single_beta_settings + StringList{"distil.epochs=2"}));
  const NamedTensors distilled_weights =
      read_file_tensors(corpus.get_output_path("single_rank/distil/model.safetensors"));
  expect_within_tolerance(
      "weights",
      compute_max_abs_difference(distilled_weights,
                                 read_file_tensors(corpus.get_output_path("multi_rank/distil/model.safetensors"))),
      1e-6);
  EXPECT_GT(compute_max_abs_difference(distilled_weights, read_file_tensors(corpus.get_output_path(
                                                              "single_rank/stage2/beta1.0_fold0/model.safetensors"))),
            1e-4);
  EXPECT_EQ(load_model(corpus.get_output_path("single_rank/model.safetensors"), {}).size(), 2);
  EXPECT_EQ(read_json(corpus.get_output_path("single_rank/results.json"))["distilled"]["validation"]["clips"], 10);

  const StringList all_betas_settings = base_settings + StringList{"distil.epochs=2"};
  EXPECT_THAT(run_checked(corpus.make_command(0, "distil", "single_rank", all_betas_settings)).stderr_text,
              HasSubstr("distil epoch 1/2"));
  EXPECT_TRUE(fs::exists(corpus.get_output_path("single_rank/superseded/2/distil/model.safetensors")));
  EXPECT_THAT(
      run_subprocess(corpus.make_command(0, "run", "single_rank", all_betas_settings + StringList{"stage2.epochs=2"}))
          .stderr_text,
      HasSubstr("cool_down is 0"));
}

}  // namespace
}  // namespace sed
