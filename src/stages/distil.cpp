#include "models/model_file.h"
#include "stages/stages.h"
#include "telemetry/log.h"
#include "training/self_training.h"

namespace sed {
namespace {

/// Distillation is stage-2 self-training on all clips and all ranks. The student is initialised from the first ensemble
/// member, and the pseudo-labels come from the whole ensemble.
Trainer make_distillation_trainer(const RunContext& run) {
  std::vector<Network> members;
  run.world.run_and_propagate_errors([&] { members = load_model(run.directory.get_model_path(), run.context); });
  const BatchLoader loader = run.make_pseudo_label_loader(compute_pseudo_labels(run, members));

  const RngKey key = RngKey(run.settings.seed) / "distil";
  Stage2Settings settings = run.settings.stage2;
  settings.epochs = run.settings.distil.epochs;
  TrainingPlan plan = run.make_training_plan(settings, run.directory.get_distil_directory(), run.corpus.training_clips,
                                             run.settings.batch, loader, key);
  auto objective = std::make_unique<SelfTraining>(settings, 1, Clips(), loader, plan.steps_per_epoch);
  return {
      Learner(std::move(members.front()), std::move(objective), run.world_group, key / "dropout", run.settings.muon),
      std::move(plan)};
}

}  // namespace

bool should_distil_ensemble(const RunContext& run) {
  if (run.settings.distil.epochs == 0) return false;
  if (run.jobs.empty()) log::info("Without stage 2 the model is one network already, so nothing is distilled.");
  return !run.jobs.empty();
}

void distil_ensemble(const RunContext& run) {
  const int64_t epoch_count = run.settings.distil.epochs;
  log::info("Distilling the ensemble");
  Trainer trainer = make_distillation_trainer(run);
  if (trainer.step() > 0) log::info("Resuming after step {}", trainer.step());
  while (!trainer.is_finished()) {
    trainer.train_epoch();
    log::info("distil {}", format_epoch_summary(trainer.history().back(), epoch_count));
  }
  const Network best_student = trainer.get_best_network("student");
  const EvaluationResult evaluation =
      run.evaluate_scores(run.predict_evaluation_datasets(best_student, run.loader, run.world_group));
  const ModelResult result{.best_epoch = trainer.get_best_epoch(), .datasets = evaluation.datasets};
  run.world.run_on_root([&] {
    save_model(run.directory.get_distilled_model_path(), evaluation.spec,
               {best_student.parameter_store().state_dict()});
    write_json(run.directory.get_distil_result_path(), result);
  });
}

}  // namespace sed
