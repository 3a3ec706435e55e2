#pragma once

#include <span>
#include <vector>

#include "data/batch.h"
#include "distributed/process_group.h"
#include "metrics/scorer.h"
#include "models/network.h"
#include "runtime/tensor_span.h"

namespace sed {

/// Splits `clips` into inference batches. The split is independent of the rank count, and so are the scores.
std::vector<std::span<const Clip>> make_inference_batches(const Clips& clips, const ExecutionContext& context);

/// Options of `predict_clips`. For Monte Carlo dropout, the scores are the mean of `pass_count` forward passes with
/// dropout enabled. Batch norm always uses its running statistics.
struct PredictionOptions {
  int64_t pass_count = 1;
  double dropout_rate = 0;
  RngKey rng_key{0};
  InferencePrecision precision = InferencePrecision::kDefault;
};

/// Returns frame scores [clips, output_frames, classes] on the CPU. The batches are divided among the ranks of `group`,
/// and every rank receives all scores.
at::Tensor predict_clips(const Network& network, const Clips& clips, const BatchLoader& loader,
                         const ProcessGroup& group, const PredictionOptions& options = {});

/// kBrief omits PSDS and the per-class metrics, which are too slow and too large for per-epoch evaluation.
enum class MetricDetail : uint8_t { kBrief, kFull };

/// The events decoded from the frame scores of a dataset's clips, and a scorer that compares them with the ground
/// truth.
struct DatasetEvaluation {
  DatasetEvaluation(const at::Tensor& scores, const EvaluationDataset& dataset, const ModelSpec& spec,
                    MetricDetail detail);

  std::vector<std::span<const Clip>> recordings;
  std::vector<Events> predicted_events;  // one entry per recording
  Scorer scorer;
};

/// Returns the metrics of `dataset`, given the frame `scores` of its clips.
Metrics compute_dataset_metrics(const at::Tensor& scores, const EvaluationDataset& dataset, const ModelSpec& spec,
                                MetricDetail detail);

/// Returns `spec` with post-processing rules that are tuned on the frame `scores` and ground truth of `dataset`.
ModelSpec tune_postprocessing(ModelSpec spec, const at::Tensor& scores, const EvaluationDataset& dataset);

}  // namespace sed
