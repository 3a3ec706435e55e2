#include "stages/stage_table.h"

#include "stages/stages.h"

namespace sed {

StageDefinitions get_stages() {
  using Paths = std::vector<fs::path>;
  // A cool-down blocks further epochs, because its learning-rate schedule depends on the epoch count.
  static const std::vector<StageDefinition> stages = {
      {
          .name = "stage1",
          .help = "Train the mean teacher",
          .list_outputs = [](const RunDirectory& directory, const Settings&) -> Paths {
            return {directory.get_stage1_result_path(), directory.get_stage1_model_path("student"),
                    directory.get_stage1_model_path("teacher")};
          },
          .get_directory = &RunDirectory::get_stage1_directory,
          .extensible_keys = {{"stage1.epochs", Invalidation::kOutputs, "stage1.cool_down"}},
          .contention_policy = ContentionPolicy::kFail,
          .run = train_stage1,
      },
      {
          .name = "label",
          .help = "Pseudo-label the weak and unlabelled clips",
          .inputs = {"stage1"},
          .list_outputs = [](const RunDirectory& directory, const Settings&) -> Paths {
            return {directory.get_pseudo_labels_path()};
          },
          .contention_policy = ContentionPolicy::kWait,
          .should_run = should_write_pseudo_labels,
          .run = write_pseudo_labels,
      },
      {
          .name = "stage2",
          .help = "Fine-tune one model for each fold and beta",
          .inputs = {"stage1", "label"},
          .list_outputs = [](const RunDirectory& directory, const Settings& settings) -> Paths {
            Paths paths;
            for (const Stage2Job& job : make_job_grid(settings.stage2, directory))
              paths.insert(paths.end(), {job.get_result_path(), job.get_scores_path(), job.get_model_path()});
            return paths;
          },
          .get_directory = &RunDirectory::get_stage2_directory,
          .extensible_keys = {{"stage2.epochs", Invalidation::kOutputs, "stage2.cool_down"},
                              {"stage2.betas", Invalidation::kDependents}},
          .should_run = prepare_stage2_jobs,
          .run = train_stage2,
      },
      {
          .name = "ensemble",
          .help = "Score the ensembles and save the best",
          .inputs = {"stage1", "stage2"},
          .list_outputs = [](const RunDirectory& directory, const Settings&) -> Paths {
            return {directory.get_ensembles_path(), directory.get_model_path()};
          },
          .contention_policy = ContentionPolicy::kWait,
          .is_up_to_date = is_ensemble_up_to_date,
          .run = select_ensemble,
      },
      {
          .name = "distil",
          .help = "Distil the ensemble into one model, for distil.epochs epochs",
          .inputs = {"ensemble"},
          .list_outputs = [](const RunDirectory& directory, const Settings&) -> Paths {
            return {directory.get_distil_result_path(), directory.get_distilled_model_path()};
          },
          .get_directory = &RunDirectory::get_distil_directory,
          .extensible_keys = {{"distil.epochs", Invalidation::kDirectory}},
          .contention_policy = ContentionPolicy::kFail,
          .should_run = should_distil_ensemble,
          .run = distil_ensemble,
      },
      {
          .name = "report",
          .help = "Write a run's report.html, or one page that compares runs",
          .inputs = {"stage1", "stage2", "ensemble", "distil"},
          .list_outputs = [](const RunDirectory& directory, const Settings&) -> Paths {
            return {directory.get_illustrations_path(), directory.get_report_path()};
          },
          .contention_policy = ContentionPolicy::kWait,
          .is_up_to_date = is_report_up_to_date,
          .run = write_report,
      },
  };
  return stages;
}

}  // namespace sed
