#include <ATen/ATen.h>

#include "data/shard.h"
#include "models/model_file.h"
#include "support/support.h"
#include "training/checkpoints.h"
#include "training/mean_teacher.h"
#include "training/trainer.h"

namespace sed {
namespace {

/// Files under tests/released were written by earlier releases, like the files that users have. Never modify them.
fs::path get_released_path(const std::string& name, const std::string& version = "0.1.0") {
  return get_source_directory() / "tests/released" / version / name;
}

TEST(BackwardCompatibility, ShardLoadsAndPassesVerification) {
  verify_shard(get_released_path("shard.h5"));
  const Shard shard(get_released_path("shard.h5"));
  ASSERT_EQ(shard.index().recordings.size(), 1);
  const Recording& recording = shard.index().recordings[0];
  EXPECT_THAT(recording.events, ElementsAre(Event{0.25, 0.75, "tone"}));
  EXPECT_EQ(recording.duration_seconds, 1);
  ASSERT_EQ(shard.features().size(), 63 * 128);
  const auto middle_frame = shard.features().subspan(size_t{31} * 128, 128);
  EXPECT_EQ(std::ranges::max_element(middle_frame, {}, [](float value) { return value; }) - middle_frame.begin(),
            42);  // 1 kHz
}

TEST(BackwardCompatibility, ModelsReproduceStoredScores) {
  const Shard shard(get_released_path("shard.h5"));
  const StringList builtin_classes = {"beep", "buzz", "chirp", "hiss"};
  for (const auto& [version, classes] :
       std::map<std::string, StringList>{{"0.1.0", {"tone"}}, {"0.2.0", builtin_classes}, {"0.4.0", builtin_classes}}) {
    const Network network = std::move(load_model(get_released_path("model.safetensors", version), {}).at(0));
    EXPECT_EQ(network.spec().classes, classes);
    const BatchLoader loader{.features = network.spec().features, .options = at::kFloat};
    const at::Tensor scores =
        network.predict_frame_scores(loader.load_log_mel(Clips{{.features = shard.features().data()}}));
    const auto expected = read_json(get_released_path("scores.json", version)).get<std::vector<double>>();
    EXPECT_LT(compute_max_abs_difference(scores.flatten(), at::tensor(expected, at::kDouble)), 1e-5) << version;
  }
}

TEST(BackwardCompatibility, ModelsLoadStoredEventRules) {
  const auto load_rules = [](const std::string& version) {
    return load_model(get_released_path("model.safetensors", version), {}).at(0).spec().get_class_rules();
  };
  const auto is_box_rule = [](double threshold) { return testing::FieldsAre(threshold, 1, 3, 2); };
  EXPECT_THAT(load_rules("0.1.0"), ElementsAre(testing::FieldsAre(0.5, 1, 0, 3)));
  EXPECT_THAT(load_rules("0.4.0"),
              ElementsAre(is_box_rule(0.1), is_box_rule(0.1), is_box_rule(0.05), is_box_rule(0.1)));
}

TEST(BackwardCompatibility, CheckpointResumes) {
  const TemporaryDirectory directory;
  fs::copy(get_released_path("checkpoint.safetensors"), directory / "checkpoint.safetensors");
  const Network model = std::move(load_model(get_released_path("model.safetensors"), {}).at(0));
  const Shard shard(get_released_path("shard.h5"));
  const Clips clips = {{shard.features().data(), shard.index().recordings.data(), 0, 0, DatasetRole::kStrong}};
  const ModelSpec& spec = model.spec();
  const Network untrained_network(spec, {});
  Trainer trainer(
      Learner(untrained_network.clone(), std::make_unique<MeanTeacher>(untrained_network, Stage1Settings(), 150),
              ProcessGroup(), RngKey(0)),
      {directory / "",
       2,
       150,
       300,
       BatchSampler(clips, {}, RngKey(0)),
       {spec.features, spec.get_frame_grid(), spec.classes, at::kFloat}});
  EXPECT_EQ(trainer.step(), 150);
  EXPECT_EQ(compute_max_abs_difference(trainer.get_best_network("student").parameter_store().state_dict(),
                                       model.parameter_store().state_dict()),
            0);
  trainer.train_epoch();
  EXPECT_LT(trainer.history().at(1).losses.at(0).second, trainer.history().at(0).losses.at(0).second);
}

// Release 0.4.1 was killed after the first of its stage-2 job's three epochs.
TEST(BackwardCompatibility, InterruptedRunResumesAndCanBeExtended) {
  const TemporaryDirectory directory;
  const fs::path released_run = get_released_path("run", "0.4.1");
  fs::copy(released_run.parent_path(), directory / "", fs::copy_options::recursive);
  const fs::path run = directory / "run";
  for (const fs::path& shard : list_directory(run / "features")) EXPECT_NO_THROW(verify_shard(shard));
  const StringList command =
      make_program_command("sed_dist") + StringList{"--config", directory / "experiment.toml", "--out", run};

  const ProcessResult result = run_checked(command);
  EXPECT_THAT(result.stderr_text, AllOf(Not(HasSubstr("epoch 1/")), HasSubstr("epoch 2/3"), HasSubstr("epoch 3/3")));
  const std::vector<Json> job_log = read_training_log(run / "stage2/beta0.7_fold0");
  ASSERT_EQ(job_log.size(), 3);
  EXPECT_EQ(job_log[0], read_training_log(released_run / "stage2/beta0.7_fold0").at(0));
  for (const std::string name : {"stage1/student.safetensors", "pseudo_labels.safetensors"})
    EXPECT_TRUE(read_file(run / name) == read_file(released_run / name)) << name;
  EXPECT_EQ(read_json(run / "results.json").at("stage1"), read_json(released_run / "results.json").at("stage1"));
  EXPECT_THAT(load_model(run / "model.safetensors", {}).at(0).spec().classes, ElementsAre("tone"));

  EXPECT_THAT(run_checked(command + StringList{"--set", "stage1.epochs=3"}).stderr_text,
              HasSubstr("resuming after step 40"));
}

}  // namespace
}  // namespace sed
