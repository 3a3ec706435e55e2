#include "training/evaluation.h"

#include <ATen/Parallel.h>
#include <ATen/ops/zeros.h>

#include <algorithm>

#include "base/parallel.h"
#include "inference/ensemble.h"
#include "metrics/threshold_search.h"
#include "models/model_file.h"

namespace sed {
namespace {

std::vector<std::span<const Clip>> group_by_recording(const EvaluationDataset& dataset) {
  std::vector<std::span<const Clip>> recordings;
  for (std::span<const Clip> remaining = dataset.clips; !remaining.empty();
       remaining = remaining.subspan(recordings.back().size())) {
    recordings.push_back(remaining.first(remaining[0].recording->clip_count));
  }
  return recordings;
}

GroundTruth make_ground_truth(const std::vector<std::span<const Clip>>& recordings) {
  std::vector<GroundTruth::Clip> ground_truths;
  ground_truths.reserve(recordings.size());
  for (const auto clips : recordings) {
    ground_truths.push_back(
        {.events = clips[0].recording->events, .duration_seconds = clips[0].recording->duration_seconds});
  }
  return GroundTruth(std::move(ground_truths));
}

std::span<const float> get_recording_scores(std::span<const Clip> recording, const at::Tensor& scores,
                                            const EvaluationDataset& dataset) {
  return as_float_span(scores.narrow(0, recording.data() - dataset.clips.data(), std::ssize(recording)));
}

}  // namespace

std::vector<std::span<const Clip>> make_inference_batches(const Clips& clips, const ExecutionContext& context) {
  std::vector<std::span<const Clip>> batches;
  for (std::span<const Clip> remaining = clips; !remaining.empty();
       remaining = remaining.subspan(batches.back().size())) {
    batches.push_back(remaining.first(std::min<size_t>(context.get_inference_batch_size(), remaining.size())));
  }
  return batches;
}

at::Tensor predict_clips(const Network& network, const Clips& clips, const BatchLoader& loader,
                         const ProcessGroup& group, const PredictionOptions& options) {
  constexpr size_t kBatchesPerRankPerRound = 16;  // bounds the time between collectives, to avoid their timeout
  at::Tensor scores =
      at::zeros({std::ssize(clips), loader.grid.frames_per_clip, std::ssize(loader.classes)}, at::kFloat);
  const ExecutionContext& context = network.context();
  const auto batches = make_inference_batches(clips, context);
  const auto get_first_row = [&](size_t batch_index) {
    return static_cast<int64_t>(batch_index) * context.get_inference_batch_size();
  };
  const size_t batches_per_round = std::max<size_t>(kBatchesPerRankPerRound / options.pass_count, 1) * group.size();
  for (size_t first_batch = 0; first_batch < batches.size(); first_batch += batches_per_round) {
    std::vector<std::pair<size_t, AsyncHostCopy>> pending_downloads;
    for (size_t i = first_batch + group.rank(); i < std::min(first_batch + batches_per_round, batches.size());
         i += group.size()) {
      const at::Tensor log_mel = loader.load_log_mel(batches[i]);
      Tensors pass_scores(options.pass_count);
      for (int64_t pass_index = 0; pass_index < options.pass_count; ++pass_index) {
        DropoutOptions dropout{.rate = options.dropout_rate};
        if (dropout.rate > 0)
          dropout.rng = PerClipRng::from_step_key(options.rng_key / pass_index, get_first_row(i), log_mel.size(0),
                                                  context.device);
        pass_scores[pass_index] = network.predict_frame_scores(log_mel, dropout, options.precision);
      }
      pending_downloads.emplace_back(i, compute_ensemble_mean(pass_scores));
    }
    for (const auto& [i, download] : pending_downloads)
      scores.slice(0, get_first_row(i), get_first_row(i + 1)).copy_(download.get());
    group.all_reduce(scores.slice(0, get_first_row(first_batch), get_first_row(first_batch + batches_per_round)));
  }
  return scores;
}

DatasetEvaluation::DatasetEvaluation(const at::Tensor& scores, const EvaluationDataset& dataset, const ModelSpec& spec,
                                     MetricDetail detail)
    : recordings(group_by_recording(dataset)),
      predicted_events(recordings.size()),
      scorer(make_ground_truth(recordings), at::get_num_threads()) {
  const auto decode_recording = [&](size_t index) {
    DecodedChunk decoded = spec.make_decoder().push_frames(get_recording_scores(recordings[index], scores, dataset),
                                                           recordings[index].front().recording->duration_seconds, true);
    predicted_events[index] = std::move(decoded.events);
    std::ranges::sort(predicted_events[index]);
    return std::move(decoded.scores);
  };
  if (detail == MetricDetail::kFull) {
    scorer.add_frame_scores(decode_recording);
  } else {
    parallel_for_each_index(predicted_events.size(), at::get_num_threads(), decode_recording);
  }
  scorer.add_events(predicted_events);
}

Metrics compute_dataset_metrics(const at::Tensor& scores, const EvaluationDataset& dataset, const ModelSpec& spec,
                                MetricDetail detail) {
  Metrics metrics = DatasetEvaluation(scores, dataset, spec, detail).scorer.compute_metrics();
  if (detail == MetricDetail::kBrief) metrics.per_class.reset();
  return metrics;
}

ModelSpec tune_postprocessing(ModelSpec spec, const at::Tensor& scores, const EvaluationDataset& dataset) {
  const std::vector<std::span<const Clip>> recordings = group_by_recording(dataset);
  std::vector<std::span<const float>> scores_by_recording;
  scores_by_recording.reserve(recordings.size());
  for (const auto clips : recordings) scores_by_recording.push_back(get_recording_scores(clips, scores, dataset));
  spec.rules = tune_event_rules(make_ground_truth(recordings), scores_by_recording, spec.get_frame_grid(), spec.classes,
                                spec.rules.front(), at::get_num_threads());
  return spec;
}

}  // namespace sed
