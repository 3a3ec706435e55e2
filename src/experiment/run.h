#pragma once

#include "data/corpus.h"
#include "experiment/job_grid.h"
#include "results/run_results.h"
#include "training/evaluation.h"
#include "training/trainer.h"

namespace sed {

struct EvaluationResult {
  ModelSpec spec;  // to be saved with the model
  DatasetResults datasets;
};

/// The settings, data and runtime state shared by all stages of one run.
struct RunContext {
  /// Collective.
  RunContext(const Communicator& world, const Settings& settings, const RunDirectory& run_directory,
             const ExecutionContext& context, const Corpus& corpus);

  /// `stage_settings` is the settings section of a training stage, and `key` is the RNG key of the stage or job.
  [[nodiscard]] TrainingPlan make_training_plan(const auto& stage_settings, const fs::path& output_directory,
                                                const Clips& clips, const BatchSettings& batch_settings,
                                                const BatchLoader& batch_loader, RngKey key) const {
    const BatchSampler sampler(clips, batch_settings, key / "batches");
    return {.output_directory = output_directory,
            .epoch_count = stage_settings.epochs,
            .steps_per_epoch = sampler.get_steps_per_epoch(stage_settings.steps_per_epoch),
            .checkpoint_interval_seconds = settings.run.checkpoint_seconds,
            .sampler = sampler,
            .loader = batch_loader,
            .selection_dataset = corpus.selection_dataset,
            .augmenter = {stage_settings.augment, settings.augment, key / "augment"},
            .training_metrics = training_metrics,
            .selects_last_epoch = stage_settings.cool_down > 0};
  }

  /// Returns a copy of `loader` that also loads `pseudo_labels`.
  [[nodiscard]] BatchLoader make_pseudo_label_loader(const at::Tensor& pseudo_labels) const;

  /// Returns frame probabilities by evaluation dataset name. The clips are divided among the ranks of `process_group`.
  [[nodiscard]] NamedTensors predict_evaluation_datasets(const Network& network, const BatchLoader& batch_loader,
                                                         const ProcessGroup& process_group) const;

  /// Computes metrics from the output of `predict_evaluation_datasets`. With `events.tune`, first tunes the
  /// post-processing on the selection dataset.
  [[nodiscard]] EvaluationResult evaluate_scores(const NamedTensors& scores) const;

  /// Returns the score that ranks models and ensembles: macro event F1 on the selection dataset. Without a selection
  /// dataset it is 0, so that all candidates tie.
  [[nodiscard]] double get_selection_score(const DatasetResults& results) const;

  const Communicator& world;
  const Settings& settings;
  const RunDirectory& directory;
  const ExecutionContext& context;
  const Corpus& corpus;
  ProcessGroup world_group;
  ModelSpec spec;
  std::shared_ptr<TrainingMetrics> training_metrics = std::make_shared<TrainingMetrics>();
  BatchLoader loader;
  std::vector<Stage2Job> jobs;  // empty without βs, or if no batch would contain a pseudo-labelled clip
};

/// Formats `record` as a line for the progress log.
std::string format_epoch_summary(const EpochRecord& record, int64_t epoch_count);

}  // namespace sed
