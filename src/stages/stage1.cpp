#include "experiment/initialization.h"
#include "experiment/run_outputs.h"
#include "models/model_file.h"
#include "stages/stage_table.h"
#include "stages/stages.h"
#include "telemetry/log.h"
#include "telemetry/progress.h"
#include "training/mean_teacher.h"

namespace sed {
namespace {

Learner make_stage1_learner(const RunContext& run, int64_t steps_per_epoch) {
  const RngKey seed(run.settings.seed);
  Network student(run.spec, run.context);
  run.world.run_and_propagate_errors([&] {
    if (!CheckpointManager(run.directory.get_stage1_directory()).has_checkpoint())
      initialise_student(student, run.settings);
  });
  auto objective = std::make_unique<MeanTeacher>(student, run.settings.stage1, steps_per_epoch);
  return {std::move(student), std::move(objective), run.world_group, seed / "stage1" / "dropout", run.settings.muon};
}

void save_best_models(const RunContext& run, const Trainer& trainer) {
  const Network student = trainer.get_best_network("student");
  const Network teacher = trainer.get_best_network("teacher");
  const EvaluationResult student_evaluation =
      run.evaluate_scores(run.predict_evaluation_datasets(student, run.loader, run.world_group));
  const EvaluationResult teacher_evaluation =
      run.evaluate_scores(run.predict_evaluation_datasets(teacher, run.loader, run.world_group));
  const ModelResult result{.best_epoch = trainer.get_best_epoch(),
                           .datasets = student_evaluation.datasets,
                           .teacher_datasets = teacher_evaluation.datasets};
  run.world.run_on_root([&] {
    save_model(run.directory.get_stage1_model_path("student"), student_evaluation.spec,
               {student.parameter_store().state_dict()});
    save_model(run.directory.get_stage1_model_path("teacher"), teacher_evaluation.spec,
               {teacher.parameter_store().state_dict()});
    write_json(run.directory.get_stage1_result_path(), result);
  });
}

}  // namespace

void train_stage1(const RunContext& run) {
  const Stage1Settings& settings = run.settings.stage1;
  const RngKey key = RngKey(run.settings.seed) / "stage1";
  BatchSettings batch_settings = run.settings.batch;
  if (!settings.unlabelled) batch_settings.unlabelled = 0;
  const TrainingPlan plan = run.make_training_plan(settings, run.directory.get_stage1_directory(),
                                                   run.corpus.training_clips, batch_settings, run.loader, key);
  Trainer trainer(make_stage1_learner(run, plan.steps_per_epoch), plan);
  if (trainer.step() == 0) {  // so that outputs derived from different students are not mixed
    run.world.run_on_root([&] {
      archive_outputs(run.directory, list_stale_after_restart(get_stages(), run.directory, run.settings, "stage1"));
    });
  }
  log::info("Stage 1: {} epochs of {} steps of {} clips{}", settings.epochs, plan.steps_per_epoch,
            plan.sampler.get_batch_size(),
            trainer.step() > 0 ? format_string(", resuming after step {}", trainer.step()) : "");
  ProgressBar progress("stage 1", trainer.step(), settings.epochs * plan.steps_per_epoch);
  while (!trainer.is_finished()) {
    const Stopwatch stopwatch;
    const int64_t first_step = trainer.step();
    trainer.train_epoch([&] { progress.update(trainer.step()); });
    const auto clip_count = static_cast<double>((trainer.step() - first_step) * plan.sampler.get_batch_size());
    log::info("stage 1 {}, {:.1f} clips/s, {}", format_epoch_summary(trainer.history().back(), settings.epochs),
              clip_count / stopwatch.get_elapsed_seconds(), progress.format_time_remaining());
    progress.reset_log_timer();
  }
  save_best_models(run, trainer);
}

}  // namespace sed
