#include <algorithm>
#include <numeric>

#include "experiment/results.h"
#include "experiment/run_outputs.h"
#include "experiment/run_reports.h"
#include "models/model_file.h"
#include "report/run_report.h"
#include "report/spectrogram_image.h"
#include "stages/stages.h"
#include "telemetry/log.h"
#include "training/evaluation.h"

namespace sed {
namespace {

Illustrations::Curves sample_curves(const Scorer& scorer) {
  constexpr int kIntervalCount = 200;
  Illustrations::Curves curves;
  for (const auto& [name, curve] : scorer.compute_roc_curves()) {
    for (int i = 0; i <= kIntervalCount; ++i)
      curves[name].push_back(
          std::round(curve.get_true_positive_ratio(kMaxFalsePositivesPerHour * i / kIntervalCount) * 1e4) / 1e4);
  }
  return curves;
}

Timeline make_timeline(const RunContext& run, std::span<const Clip> clips, const Events& detected,
                       const DetectionCounts& counts) {
  constexpr size_t kMaxClipCount = 6;
  const Recording& recording = *clips.front().recording;
  const FeatureSettings& features = run.settings.features;
  const bool is_truncated = clips.size() > kMaxClipCount;
  clips = clips.first(std::min(clips.size(), kMaxClipCount));
  const double span_seconds = static_cast<double>(clips.size()) * run.loader.grid.clip_seconds;
  Timeline timeline{.title = recording.name,
                    .remark = format_string("F1 {:.2f}: {} TP, {} FN, {} FP{}", counts.compute_f1(),
                                            counts.true_positives, counts.false_negatives, counts.false_positives,
                                            is_truncated ? ". Only the start of the recording is shown" : ""),
                    .end_seconds = std::min(recording.duration_seconds, span_seconds),
                    .top_hertz = static_cast<double>(features.sample_rate) / 2};
  const at::Tensor log_mel = run.loader.load_log_mel(clips).flatten(0, 1);
  const auto frame_count =
      std::llround(std::ceil(static_cast<double>(log_mel.size(0)) * timeline.end_seconds / span_seconds));
  timeline.images = {render_spectrogram(log_mel.slice(0, 0, frame_count), Palette::kBlueGreenYellow)};
  timeline.truth = crop_events(timeline, recording.events);
  timeline.detected = crop_events(timeline, detected);
  return timeline;
}

/// Returns timelines in the order best, worst, second best, second worst, and so on, for a two-column layout. Ties in
/// F1 are broken by true positives minus errors.
std::vector<Timeline> make_best_and_worst_timelines(const RunContext& run, const DatasetEvaluation& assessment) {
  constexpr size_t kCountPerColumn = 3;
  const std::vector<DetectionCounts> counts = assessment.scorer.compute_event_counts_by_clip();
  std::vector<size_t> order(counts.size());
  std::ranges::iota(order, 0);
  std::erase_if(order, [&](size_t i) { return counts[i].get_reference_count() + counts[i].false_positives == 0; });
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) {
    return std::pair(counts[i].compute_f1(),
                     counts[i].true_positives - counts[i].false_negatives - counts[i].false_positives);
  });
  std::vector<Timeline> timelines;
  for (size_t position = 0; position < std::min(2 * kCountPerColumn, order.size()); ++position) {
    const size_t i = order[position % 2 == 0 ? position / 2 : order.size() - 1 - position / 2];
    timelines.push_back(make_timeline(run, assessment.recordings[i], assessment.predicted_events[i], counts[i]));
  }
  return timelines;
}

/// Collective: every rank must call it. Ranks other than 0 return an empty result.
Illustrations compute_illustrations(const RunContext& run) {
  const std::string dataset_name = run.world.run_on_root_and_broadcast([&] {
    write_results(run);
    return load_run_summary(run.directory).get_primary_dataset();
  });
  if (dataset_name.empty()) return {};
  const std::vector<const EvaluationDataset*> datasets = run.corpus.get_evaluation_datasets();
  const EvaluationDataset& dataset = **std::ranges::find(datasets, dataset_name, &EvaluationDataset::name);
  std::vector<Network> student;
  run.world.run_and_propagate_errors(
      [&] { student = load_model(run.directory.get_stage1_model_path("student"), run.context); });
  const at::Tensor stage1_scores = predict_clips(student.front(), dataset.clips, run.loader, run.world_group);
  Illustrations illustrations;
  run.world.run_on_root([&] {
    const std::vector<Stage2Job> members = get_ensemble_members(run, read_ensembles(run).selected);
    const DatasetEvaluation final_assessment(
        members.empty() ? stage1_scores : compute_ensemble_scores(members).at(dataset_name), dataset,
        load_model(run.directory.get_model_path(), {}).front().spec(), MetricDetail::kFull);
    illustrations = {
        sample_curves(DatasetEvaluation(stage1_scores, dataset, student.front().spec(), MetricDetail::kFull).scorer),
        sample_curves(final_assessment.scorer), make_best_and_worst_timelines(run, final_assessment)};
  });
  return illustrations;
}

}  // namespace

bool is_report_up_to_date(const RunContext& run) { return read_illustrations(run.directory).has_value(); }

void write_report(const RunContext& run) {
  const Illustrations illustrations = compute_illustrations(run);
  run.world.run_on_root([&] {
    RunSummary summary = load_run_summary(run.directory);
    summary.illustrations = illustrations;
    if (can_write_page(run.directory.get_report_path())) {
      write_page(run.directory.get_report_path(), make_report_page({summary}));
    } else {
      log::warn("{} was not generated by sed_dist, so it is not overwritten. Move or delete it to get a report",
                run.directory.get_report_path().string());
    }
    validate_run_outputs(run.directory);
    write_illustrations(run.directory, illustrations);
  });
}

}  // namespace sed
