#include "stages/stage_table.h"

#include <set>

#include "config/schema.h"
#include "config/toml.h"
#include "support/support.h"

namespace sed {
namespace {

Settings load_single_job_settings(const StringList& overrides = {}) {
  return load_settings(
      "demo", StringList{"stage1.epochs=2", "stage2.epochs=2", "stage2.folds=1", "stage2.betas=[0.5]"} + overrides);
}

/// The run directory's root is empty, so the paths are relative to it.
StringList list_stale_names(const StringList& overrides) {
  const std::vector<fs::path> paths = list_stale_after_extension(
      get_stages(), RunDirectory(), load_single_job_settings(), load_single_job_settings(overrides));
  return {paths.begin(), paths.end()};
}

TEST(StageTable, InputsAreEarlierStages) {
  std::set<std::string> earlier_stages;
  for (const StageDefinition& stage : get_stages()) {
    EXPECT_THAT(stage.inputs, testing::IsSubsetOf(earlier_stages)) << stage.name;
    EXPECT_TRUE(earlier_stages.insert(stage.name).second) << stage.name;
  }
}

TEST(StageTable, ExtensionInvalidatesLastStageFirst) {
  const StringList after_distil = {"results.json", "illustrations.json", "report.html", "distil"};
  const StringList after_betas = after_distil + StringList{"ensembles.json", "model.safetensors"};
  const StringList after_stage2 =
      after_betas + StringList{"stage2/beta0.5_fold0/result.json", "stage2/beta0.5_fold0/scores.safetensors",
                               "stage2/beta0.5_fold0/model.safetensors"};
  const StringList after_stage1 = after_betas + StringList{"stage2", "pseudo_labels.safetensors", "stage1/result.json",
                                                           "stage1/student.safetensors", "stage1/teacher.safetensors"};
  EXPECT_EQ(list_stale_names({"run.threads=3"}), StringList());
  EXPECT_EQ(list_stale_names({"distil.epochs=1"}), after_distil);
  EXPECT_EQ(list_stale_names({"stage2.betas=[0.25, 0.5]"}), after_betas);
  EXPECT_EQ(list_stale_names({"stage2.epochs=3", "stage2.betas=[0.25, 0.5]"}), after_stage2);
  EXPECT_EQ(list_stale_names({"stage1.epochs=3", "stage2.epochs=3"}), after_stage1);
  EXPECT_THAT(list_stale_after_restart(get_stages(), RunDirectory(), load_single_job_settings(), "stage1"),
              testing::ElementsAreArray(after_stage1));
}

TEST(StageTable, OnlyGrowthOfExtensibleKeysIsValid) {
  const auto is_valid = [](const std::string& key, const StringList& overrides) {
    return is_valid_extension(get_stages(), key, get_all_fields(load_single_job_settings()),
                              get_all_fields(load_single_job_settings(overrides)));
  };
  EXPECT_TRUE(is_valid("stage1.epochs", {"stage1.epochs=3", "stage2.cool_down=0.5"}));
  EXPECT_FALSE(is_valid("stage1.epochs", {"stage1.epochs=3", "stage1.cool_down=0.5"}));
  EXPECT_FALSE(is_valid("stage2.epochs", {"stage2.epochs=3", "stage2.cool_down=0.5"}));
  EXPECT_FALSE(is_valid("stage1.epochs", {"stage1.epochs=1"}));
  EXPECT_TRUE(is_valid("stage2.betas", {"stage2.betas=[0.25, 0.5]"}));
  EXPECT_FALSE(is_valid("stage2.betas", {"stage2.betas=[0.25, 1]"}));
  EXPECT_FALSE(is_valid("stage2.folds", {"stage2.folds=2"}));
}

}  // namespace
}  // namespace sed
