#include "experiment/run.h"

#include <algorithm>

#include "distributed/context_setup.h"
#include "telemetry/log.h"
#include "training/median_length.h"

namespace sed {
namespace {

/// Returns the classes that the macro averages of `metrics` include, and those of `model_classes` that they exclude.
AveragedClasses list_averaged_classes(const Metrics& metrics, std::vector<std::string> model_classes) {
  std::vector<std::string> included;
  if (metrics.per_class) std::ranges::transform(*metrics.per_class, std::back_inserter(included), &ClassMetrics::name);
  std::erase_if(model_classes, [&](const std::string& label) { return std::ranges::contains(included, label); });
  return {std::move(included), std::move(model_classes)};
}

}  // namespace

RunContext::RunContext(const Communicator& world, const Settings& settings, const RunDirectory& run_directory,
                       const ExecutionContext& context, const Corpus& corpus)
    : world(world),
      settings(settings),
      directory(run_directory),
      context(context),
      corpus(corpus),
      world_group(make_world_group(world, context)),
      spec{settings.features, corpus.normalisation, settings.model, corpus.classes},
      loader{.features = settings.features,
             .grid = spec.get_frame_grid(),
             .classes = corpus.classes,
             .options = context.get_parameter_options(),
             .on_batch_loaded = [metrics = training_metrics] { metrics->record_batch(); }} {
  spec.rules = fit_median_lengths(settings.events.rule, corpus, spec.get_frame_grid());
  if (BatchSampler(corpus.training_clips, settings.batch, RngKey(0)).sample_batch(1).back().role !=
      DatasetRole::kStrong)
    jobs = make_job_grid(settings.stage2, run_directory);
  Clips all_clips = corpus.training_clips;
  for (const EvaluationDataset* dataset : corpus.get_evaluation_datasets()) all_clips.append_range(dataset->clips);
  if (context.is_gpu && loader.try_cache_on_device(all_clips, context.max_device_cache_bytes)) return;
  if (context.is_gpu) log::info("The features stay in host memory, and each batch is prefetched to the GPU.");
  corpus.prefault_features();
}

BatchLoader RunContext::make_pseudo_label_loader(const at::Tensor& pseudo_labels) const {
  BatchLoader pseudo_label_loader = loader;
  pseudo_label_loader.pseudo_labels = pseudo_labels;
  return pseudo_label_loader;
}

NamedTensors RunContext::predict_evaluation_datasets(const Network& network, const BatchLoader& batch_loader,
                                                     const ProcessGroup& process_group) const {
  NamedTensors scores;
  for (const EvaluationDataset* dataset : corpus.get_evaluation_datasets())
    scores[dataset->name] = predict_clips(network, dataset->clips, batch_loader, process_group);
  return scores;
}

EvaluationResult RunContext::evaluate_scores(const NamedTensors& scores) const {
  const EvaluationDataset& selection_dataset = corpus.selection_dataset;
  const bool should_tune = settings.events.tune && !selection_dataset.clips.empty();
  EvaluationResult evaluation{
      should_tune ? tune_postprocessing(spec, scores.at(selection_dataset.name), selection_dataset) : spec};
  for (const EvaluationDataset* dataset : corpus.get_evaluation_datasets()) {
    DatasetResult& result = evaluation.datasets.emplace_back(dataset->name);
    result.metrics = compute_dataset_metrics(scores.at(dataset->name), *dataset, evaluation.spec, MetricDetail::kFull);
    result.metrics.averaged_classes = list_averaged_classes(result.metrics, corpus.classes);
    result.is_used_for_selection = dataset->name == selection_dataset.name;
    if (!should_tune || !result.is_used_for_selection) continue;
    for (size_t index = 0; const EventRule& rule : evaluation.spec.get_class_rules())
      result.tuned_rules.emplace_back(evaluation.spec.classes[index++], rule);
  }
  return evaluation;
}

double RunContext::get_selection_score(const DatasetResults& results) const {
  if (corpus.selection_dataset.clips.empty()) return 0;
  return get_dataset_metrics(results, corpus.selection_dataset.name).get_value(Metric::kEventF1Macro);
}

std::string format_epoch_summary(const EpochRecord& record, int64_t epoch_count) {
  std::string text = format_string("epoch {}/{}: loss {:.4f}", record.epoch, epoch_count, record.losses.at(0).second);
  if (record.fold_loss) text += format_string(", fold loss {:.4f}", *record.fold_loss);
  if (const std::string& name = record.selection_dataset_name; !name.empty())
    text += format_string(", {} event F1 {:.3f}", name == "held_out" ? "held-out" : name, record.get_selection_score());
  return text;
}

}  // namespace sed
