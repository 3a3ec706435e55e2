#include <ATen/ATen.h>

#include <ranges>

#include "config/shipped_configs.h"
#include "config/toml.h"
#include "models/model_file.h"
#include "support/corpus.h"

namespace sed {
namespace {

StringList list_shipped_config_names() {
  const auto names = std::views::keys(get_shipped_configs());
  return {names.begin(), names.end()};
}

class ShippedRecipeTest : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(, ShippedRecipeTest, testing::ValuesIn(list_shipped_config_names()),
                         [](const auto& param_info) { return param_info.param; });

TEST_P(ShippedRecipeTest, CompletesPipelineOnTwoRanks) {
  const TinyCorpus corpus;
  run_checked(make_program_command("sed_dist", 2) +
              StringList{"--config", GetParam(), "--data", corpus.get_data_directory(), "--out",
                         corpus.get_output_path("run"), "--set", "features.clip_seconds=2", "model.width=16",
                         "stage1.epochs=1", "stage1.steps_per_epoch=2", "stage2.epochs=1", "stage2.steps_per_epoch=1",
                         "stage2.folds=2"});
  const Settings settings = load_settings(GetParam());
  const Json results = read_json(corpus.get_output_path("run/results.json"));
  EXPECT_EQ(results["jobs"].size(), 2 * settings.stage2.betas.size());
  EXPECT_EQ(results["ensemble"]["validation"]["clips"], 10);
  EXPECT_EQ(load_model(corpus.get_output_path("run/model.safetensors"), {}).at(0).spec().model.network,
            settings.model.network);
  EXPECT_THAT(read_file_bytes(corpus.get_output_path("run/report.html")),
              AllOf(HasSubstr("PSD-ROC"), HasSubstr("data:image/png")));
}

TEST(Recipes, TopKEnsemblesContainBestJobsOnSelectionSet) {
  const TinyCorpus corpus;
  const ProcessResult outcome =
      run_checked(corpus.make_command(2, "run", "run",
                                      {"ensemble.top_k=3", "data.selection=validation", "stage1.epochs=12",
                                       "stage1.learning_rate=0.03", "stage2.learning_rate=0.03"}));
  EXPECT_THAT(outcome.stdout_text, HasSubstr("validation*"));
  EXPECT_THAT(read_file_bytes(corpus.get_output_path("run/report.html")), HasSubstr("</b>event F1 on validation"));
  const Json results = read_json(corpus.get_output_path("run/results.json"));
  std::map<std::string, double> f1_by_job;
  for (const Json& job : results["jobs"]) f1_by_job[job["name"]] = job["validation"]["event_f1_macro"];
  ASSERT_EQ(results["ensembles"].size(), 3);
  for (size_t k = 1; k <= 3; ++k) {
    const Json& ensemble = results["ensembles"][k - 1];
    ASSERT_EQ(ensemble["members"].size(), k);
    const double added_member_f1 = f1_by_job.extract(ensemble["members"].back()).mapped();
    EXPECT_GE(added_member_f1, std::ranges::max(std::views::values(f1_by_job)));
    EXPECT_GE(results["ensemble"]["validation"]["event_f1_macro"], ensemble["validation"]["event_f1_macro"]);
  }
  EXPECT_GT(results["ensemble"]["validation"]["event_f1_macro"], 0);
  EXPECT_EQ(results["ensemble"]["validation"]["used_for_selection"], true);
  EXPECT_EQ(results["ensemble"]["held_out"]["used_for_selection"], false);
  EXPECT_EQ(load_model(corpus.get_output_path("run/model.safetensors"), {}).size(),
            results["ensemble"]["members"].size());
  EXPECT_THAT(run_subprocess(corpus.make_command(0, "run", "other", {"data.selection=weak"})).stderr_text,
              HasSubstr("the name of a test dataset"));
}

TEST(Recipes, MonteCarloLabelsAverageDropoutPassesIndependentlyOfRankCount) {
  const TinyCorpus corpus;
  const auto generate_labels = [&](int rank_count, int pass_count, double dropout_rate) {
    const std::string run_name = format_string("{}-{}-{}", rank_count, pass_count, dropout_rate);
    run_checked(corpus.make_command(
        rank_count, "label", run_name,
        {"precision=fp64", "stage1.epochs=1", "stage2.binarise=false",
         format_string("stage2.label_passes={}", pass_count), format_string("stage2.label_dropout={}", dropout_rate)}));
    return read_safetensors(corpus.get_output_path(run_name) / "pseudo_labels.safetensors")
        .tensors.at("labels")
        .to(at::kDouble);
  };
  const at::Tensor deterministic_labels = generate_labels(0, 1, 0);
  const at::Tensor ten_pass_labels = generate_labels(0, 10, 0.3);
  EXPECT_TRUE((deterministic_labels.gt(0) & deterministic_labels.lt(1)).all().item<bool>());
  EXPECT_GT(compute_max_abs_difference(ten_pass_labels, deterministic_labels), 0.001);
  EXPECT_LT((ten_pass_labels - deterministic_labels).std().item<double>(),
            0.6 * (generate_labels(0, 1, 0.3) - deterministic_labels).std().item<double>());
  EXPECT_LT(compute_max_abs_difference(generate_labels(3, 10, 0.3), ten_pass_labels), 0.001);  // the resolution of fp16
}

TEST(Recipes, Desed2022LayoutTrainsOnBothStrongSets) {
  const TinyCorpus corpus;
  corpus.add_test_dataset("train/synthetic21_train/soundscapes", 10);
  corpus.add_test_dataset("train/audioset_strong", 5);
  fs::rename(corpus.get_data_directory() / "audio/train/audioset_strong",
             corpus.get_data_directory() / "audio/train/strong_label_real");
  EXPECT_THAT(run_checked(corpus.make_command(0, "stage1", "run", {"stage1.steps_per_epoch=0"})).stderr_text,
              AllOf(HasSubstr("3 strong recordings are held out"), HasSubstr("epochs of 3 steps"),
                    HasSubstr("audioset_strong")));
}

TEST(Recipes, AddingBetasToStage1RunTrainsOnlyStage2) {
  const TinyCorpus corpus;
  EXPECT_THAT(run_checked(corpus.make_command(0, "run", "run", {"stage2.betas=[]"})).stderr_text,
              HasSubstr("stage2.betas is empty"));
  EXPECT_THAT(read_file_bytes(corpus.get_output_path("run/report.html")), Not(HasSubstr("Folds")));
  EXPECT_THAT(run_checked(corpus.make_command(0, "run", "run")).stderr_text, Not(HasSubstr("Stage 1")));
  EXPECT_THAT(read_file_bytes(corpus.get_output_path("run/report.html")), HasSubstr("Folds"));
}

TEST(FineTuning, PreservesArchitectureWeightsAndSharedClassHeads) {
  const TinyCorpus corpus;
  const Network pretrained({.features = {.clip_seconds = 1, .hop_samples = 200},
                            .model = {.network = "crnn", .width = 8},
                            .classes = {"a", "b", "high"}},
                           {});
  pretrained.parameter_store().init_xavier_uniform(RngKey(9));
  fs::path pretrained_path = corpus.get_output_path("pretrained.safetensors");
  save_model(pretrained_path, pretrained.spec(), {pretrained.parameter_store().state_dict()});
  const auto run_fine_tuning = [&](const StringList& settings) {
    return run_subprocess(corpus.make_command(2, "stage1", "run", StringList{"stage1.learning_rate=0"} + settings) +
                          StringList{"--init", pretrained_path});
  };
  EXPECT_THAT(run_fine_tuning({"model.width=16"}).stderr_text,
              HasSubstr("model.width is 16, but the model in stage1.init has 8"));
  EXPECT_THAT(run_fine_tuning({}).stderr_text, HasSubstr("was trained on 1 of these 2 classes"));

  const Network fine_tuned = std::move(load_model(corpus.get_output_path("run/stage1/student.safetensors"), {}).at(0));
  EXPECT_THAT(fine_tuned.spec().classes, ElementsAre("high", "low"));
  EXPECT_EQ(fine_tuned.spec().features.hop_samples, 200);
  const NamedTensors pretrained_weights = pretrained.parameter_store().state_dict();
  const NamedTensors fine_tuned_weights = fine_tuned.parameter_store().state_dict();
  EXPECT_EQ(compute_max_abs_difference(extract_by_prefix("grus.", fine_tuned_weights),
                                       extract_by_prefix("grus.", pretrained_weights)),
            0);
  EXPECT_EQ(compute_max_abs_difference(fine_tuned_weights.at("blocks.3.conv.weight"),
                                       pretrained_weights.at("blocks.3.conv.weight")),
            0);
  EXPECT_EQ(compute_max_abs_difference(fine_tuned_weights.at("frame_head.weight")[0],
                                       pretrained_weights.at("frame_head.weight")[2]),
            0);
  EXPECT_GT(compute_max_abs_difference(fine_tuned_weights.at("frame_head.weight")[1],
                                       pretrained_weights.at("frame_head.weight")[1]),
            0);

  fs::remove(pretrained_path);
  pretrained_path = corpus.get_output_path("./pretrained.safetensors");
  EXPECT_EQ(run_fine_tuning({"stage1.epochs=4"}).exit_status, 0) << "resuming must not require the --init file";
}

}  // namespace
}  // namespace sed
