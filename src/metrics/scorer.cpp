#include "metrics/scorer.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/parallel.h"
#include "base/random.h"
#include "metrics/event_metrics.h"
#include "metrics/segment_metrics.h"

namespace sed {
namespace {

/// Returns the thresholds of the papers: 0.99, 0.97, …, 0.01.
std::vector<double> make_fifty_thresholds() {
  std::vector<double> thresholds;
  for (int percent = 99; percent > 0; percent -= 2) thresholds.push_back(percent / 100.0);
  return thresholds;
}

MetricValues compute_psds_values(const std::map<std::string, PsdRoc>& curves) {
  MetricValues values;
  for (const auto& [name, curve] : curves) {
    if (const std::optional<Metric> metric = find_metric_by_name(name)) values[*metric] = curve.compute_psds();
  }
  return values;
}

double compute_quantile(const std::vector<double>& sorted_values, double probability) {
  const double position = probability * static_cast<double>(sorted_values.size() - 1);
  const double lower_position = std::floor(position);
  return std::lerp(sorted_values[static_cast<size_t>(lower_position)],
                   sorted_values[static_cast<size_t>(std::ceil(position))], position - lower_position);
}

}  // namespace

Scorer::Scorer(GroundTruth ground_truth, int thread_count)
    : ground_truth_(std::move(ground_truth)), thread_count_(thread_count) {}

void Scorer::add_events(const std::vector<Events>& predicted_events) {
  const auto count_all_clips = [&](auto append_counts, bool include_unlisted) {
    std::vector<ClipClassCounts> clip_counts;
    for (size_t clip_index = 0; clip_index < predicted_events.size(); ++clip_index) {
      if (include_unlisted || ground_truth_.clips[clip_index].is_listed)
        append_counts(ground_truth_, clip_index, predicted_events[clip_index], clip_counts);
    }
    return clip_counts;
  };
  event_counts_ = count_all_clips(append_event_counts, false);
  segment_counts_ = count_all_clips(append_segment_counts, false);
  if (std::ranges::any_of(ground_truth_.clips,
                          [](const GroundTruth::Clip& clip) { return clip.duration_seconds > 0; })) {
    intersection_counts_ = count_all_clips(append_intersection_counts, true);
  }
}

void Scorer::add_operating_points(size_t table_count,
                                  const std::function<std::vector<Events>(size_t)>& get_event_table) {
  std::vector<PsdsDeltas> partial_deltas(table_count);
  parallel_for_each_index(table_count, thread_count_, [&](size_t index) {
    const std::vector<Events> predicted_events = get_event_table(index);
    for (size_t clip_index = 0; clip_index < predicted_events.size(); ++clip_index) {
      append_detection_deltas(ground_truth_, clip_index,
                              build_class_tracks(predicted_events[clip_index], ground_truth_.classes), kPsdsCriteria,
                              -static_cast<double>(index), partial_deltas[index]);
    }
  });
  operating_points_.emplace(OperatingPoints::Source::kEventTables, std::move(partial_deltas),
                            ground_truth_.classes.size(), thread_count_);
}

void Scorer::add_frame_scores(const std::function<FrameScores(size_t)>& get_frame_scores) {
  std::vector<PsdsDeltas> partial_deltas(ground_truth_.clips.size());
  parallel_for_each_index(partial_deltas.size(), thread_count_, [&](size_t clip_index) {
    const FrameScores scores = get_frame_scores(clip_index);
    if (scores.get_frame_count() == 0) return;
    double& duration_seconds = ground_truth_.clips[clip_index].duration_seconds;
    if (duration_seconds == 0) duration_seconds = scores.edges_seconds.back();
    std::vector<double> class_scores(scores.get_frame_count());
    for (size_t column = 0; column < scores.classes.size(); ++column) {
      const int class_index = find_class_index(scores.classes[column], ground_truth_.classes);
      if (class_index == std::ssize(ground_truth_.classes)) continue;
      for (size_t frame = 0; frame < class_scores.size(); ++frame)
        class_scores[frame] = scores.values[frame * scores.classes.size() + column];
      sweep_thresholds(ground_truth_, clip_index, class_index, scores.edges_seconds, class_scores, kPsdsCriteria,
                       partial_deltas[clip_index]);
    }
  });
  operating_points_.emplace(OperatingPoints::Source::kFrameScores, std::move(partial_deltas),
                            ground_truth_.classes.size(), thread_count_);
}

MetricValues Scorer::compute_metric_values(ClipWeights weights) const {
  const size_t class_count = ground_truth_.classes.size();
  MetricValues metrics;
  if (event_counts_) {
    const AggregateCounts event_totals(*event_counts_, weights, class_count);
    metrics[Metric::kEventF1Macro] = event_totals.compute_macro_average(&DetectionCounts::compute_f1);
    metrics[Metric::kErrorRateMacro] = event_totals.compute_macro_average(&DetectionCounts::compute_error_rate);
    metrics[Metric::kEventF1Micro] = event_totals.micro.compute_f1();
    metrics[Metric::kErrorRateMicro] = event_totals.micro.compute_micro_error_rate();
  }
  if (segment_counts_)
    metrics[Metric::kSegmentF1Macro] =
        AggregateCounts(*segment_counts_, weights, class_count).compute_macro_average(&DetectionCounts::compute_f1);
  if (intersection_counts_)
    metrics[Metric::kIntersectionF1Macro] = AggregateCounts(*intersection_counts_, weights, class_count)
                                                .compute_macro_average(&DetectionCounts::compute_f1);
  if (operating_points_)
    metrics.merge(compute_psds_values(operating_points_->compute_roc_curves(ground_truth_, weights)));
  return metrics;
}

std::optional<std::vector<ClassMetrics>> Scorer::compute_class_metrics(ClipWeights weights) const {
  if (!event_counts_ || !segment_counts_) return std::nullopt;
  const size_t class_count = ground_truth_.classes.size();
  const AggregateCounts event_totals(*event_counts_, weights, class_count);
  const AggregateCounts segment_totals(*segment_counts_, weights, class_count);
  std::vector<ClassMetrics> per_class;
  per_class.reserve(class_count);
  for (size_t index = 0; index < class_count; ++index) {
    const DetectionCounts& events = event_totals.per_class[index];
    per_class.push_back({.name = ground_truth_.classes[index],
                         .event_count = events.get_reference_count(),
                         .event_f1 = events.compute_f1(),
                         .error_rate = events.compute_error_rate(),
                         .segment_f1 = segment_totals.per_class[index].compute_f1()});
  }
  if (intersection_counts_) {
    const AggregateCounts intersection_totals(*intersection_counts_, weights, class_count);
    for (size_t index = 0; index < class_count; ++index)
      per_class[index].intersection_f1 = intersection_totals.per_class[index].compute_f1();
  }
  return per_class;
}

Metrics Scorer::compute_metrics() const {
  const std::vector<int> unit_weights(ground_truth_.clips.size(), 1);
  Metrics metrics;
  metrics.values = compute_metric_values(unit_weights);
  if (operating_points_ && operating_points_->source() == OperatingPoints::Source::kFrameScores) {
    metrics.psds_at_50_thresholds = compute_psds_values(
        operating_points_->compute_roc_curves(ground_truth_, unit_weights, make_fifty_thresholds()));
  }
  metrics.clip_count = std::ranges::count(ground_truth_.clips, true, &GroundTruth::Clip::is_listed);
  metrics.per_class = compute_class_metrics(unit_weights);
  return metrics;
}

std::map<std::string, PsdRoc> Scorer::compute_roc_curves() const {
  if (!operating_points_) return {};
  return operating_points_->compute_roc_curves(ground_truth_, std::vector(ground_truth_.clips.size(), 1));
}

std::vector<DetectionCounts> Scorer::compute_event_counts_by_clip() const {
  std::vector<DetectionCounts> counts_by_clip(ground_truth_.clips.size());
  for (const auto& [clip_index, class_index, counts] : event_counts_.value_or(std::vector<ClipClassCounts>())) {
    counts_by_clip[clip_index].true_positives += counts.true_positives;
    counts_by_clip[clip_index].false_negatives += counts.false_negatives;
    counts_by_clip[clip_index].false_positives += counts.false_positives;
  }
  return counts_by_clip;
}

ConfidenceIntervals Scorer::compute_confidence_intervals(int resample_count, uint64_t seed) const {
  std::vector<MetricValues> resample_metrics(resample_count);
  parallel_for_each_index(resample_metrics.size(), thread_count_, [&](size_t resample_index) {
    std::vector<int> weights;
    bool has_events = false;  // a resample without events cannot be scored, so it is redrawn
    for (RngKey key = RngKey(seed) / static_cast<int64_t>(resample_index); !has_events; key = key / "again") {
      weights.assign(ground_truth_.clips.size(), 0);
      for (int64_t draw_index = 0; draw_index < std::ssize(weights); ++draw_index) {
        const size_t clip_index = (key / draw_index).bits() % weights.size();
        ++weights[clip_index];
        has_events = has_events || !ground_truth_.clips[clip_index].events.empty();
      }
    }
    resample_metrics[resample_index] = compute_metric_values(weights);
  });
  ConfidenceIntervals intervals;
  for (const Metric metric : std::views::keys(resample_metrics.front())) {
    std::vector<double> values(resample_metrics.size());
    std::ranges::transform(resample_metrics, values.begin(),
                           [&](const MetricValues& sample) { return sample.at(metric); });
    std::ranges::sort(values);
    intervals[metric] = {compute_quantile(values, 0.025), compute_quantile(values, 0.975)};
  }
  return intervals;
}

}  // namespace sed
