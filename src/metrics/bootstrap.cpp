#include "metrics/bootstrap.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "telemetry/log.h"

namespace sed {
namespace {

constexpr int64_t kMinClipCountWithoutBlocks = 20;  // counts only clips with events
constexpr int64_t kMinUnitCount = 5;                // counts only clips or blocks with events
constexpr double kTargetBlockCount = 100;
constexpr double kMinBlockSeconds = 10;
constexpr double kCutMarginSeconds = 0.101;  // just over half the onset collar, so that no match spans a cut
constexpr double kMinIntervalWidth = 1e-4;   // the precision of the printed table

/// For each clip, the start time of each of its blocks, in seconds. A clip's first block starts at 0.
using BlockStarts = std::vector<std::vector<double>>;

int64_t count_clips_with_events(const ScoreInputs& inputs) {
  return std::ranges::count_if(inputs.reference_clips,
                               [](const GroundTruth::Clip& clip) { return !clip.events.empty(); });
}

/// Returns the clip's reference events and predictions, sorted by onset.
Events list_all_events(const ScoreInputs& inputs, size_t clip) {
  Events events = inputs.reference_clips[clip].events;
  if (inputs.predictions) events.append_range((*inputs.predictions)[clip]);
  std::ranges::sort(events);
  return events;
}

/// Returns the clip's duration in seconds, or its last event offset if the duration is unknown.
double estimate_duration(const ScoreInputs& inputs, size_t clip) {
  double seconds = inputs.reference_clips[clip].duration_seconds;
  if (seconds > 0) return seconds;
  for (const Event& event : list_all_events(inputs, clip)) seconds = std::max(seconds, event.offset_seconds);
  return seconds;
}

std::vector<double> find_block_starts(const Events& sorted_events, double duration_seconds, double block_seconds) {
  std::vector<double> starts = {0};
  auto event = sorted_events.begin();
  while (true) {
    double cut_seconds = starts.back() + block_seconds;
    for (; event != sorted_events.end() && event->onset_seconds - kCutMarginSeconds < cut_seconds; ++event)
      cut_seconds = std::max(cut_seconds, std::ceil(event->offset_seconds + kCutMarginSeconds));
    if (cut_seconds + block_seconds / 2 > duration_seconds) return starts;
    starts.push_back(cut_seconds);
  }
}

BlockStarts plan_blocks(const ScoreInputs& inputs) {
  double total_seconds = 0;
  for (size_t clip = 0; clip < inputs.reference_clips.size(); ++clip) {
    if (!inputs.reference_clips[clip].events.empty()) total_seconds += estimate_duration(inputs, clip);
  }
  BlockStarts starts;
  for (size_t clip = 0; clip < inputs.reference_clips.size(); ++clip) {
    const double duration_seconds = estimate_duration(inputs, clip);
    const double block_seconds =
        std::max(kMinBlockSeconds, std::ceil(std::max(total_seconds, duration_seconds) / kTargetBlockCount));
    starts.push_back(find_block_starts(list_all_events(inputs, clip), duration_seconds, block_seconds));
  }
  return starts;
}

double get_block_end(const std::vector<double>& starts, size_t block) {
  return block + 1 < starts.size() ? starts[block + 1] : HUGE_VAL;
}

/// Returns the events of each block, in seconds from the block's start.
std::vector<Events> split_events(const std::vector<Events>& events_by_clip, const BlockStarts& block_starts) {
  std::vector<Events> events_by_block;
  for (size_t clip = 0; clip < events_by_clip.size(); ++clip) {
    const std::vector<double>& starts = block_starts[clip];
    const size_t first_block = events_by_block.size();
    events_by_block.resize(first_block + starts.size());
    for (const auto& [onset, offset, label] : events_by_clip[clip]) {
      size_t block = std::ranges::upper_bound(starts, onset) - starts.begin() - 1;
      do {
        events_by_block[first_block + block].push_back({std::max(onset - starts[block], 0.0),
                                                        std::min(offset, get_block_end(starts, block)) - starts[block],
                                                        label});
      } while (get_block_end(starts, block++) < offset);
    }
  }
  return events_by_block;
}

/// Returns the frames that overlap [start, end), cut to it, in seconds from `start`.
FrameScores slice_frame_scores(const FrameScores& scores, double start_seconds, double end_seconds) {
  FrameScores slice{.classes = scores.classes};
  for (size_t frame = 0; frame < scores.get_frame_count(); ++frame) {
    const double onset = std::max(scores.edges_seconds[frame], start_seconds);
    const double offset = std::min(scores.edges_seconds[frame + 1], end_seconds);
    if (onset >= offset) continue;
    if (slice.edges_seconds.empty()) slice.edges_seconds.push_back(onset - start_seconds);
    slice.edges_seconds.push_back(offset - start_seconds);
    slice.values.append_range(std::span(scores.values).subspan(frame * scores.classes.size(), scores.classes.size()));
  }
  return slice;
}

/// Returns an accessor for each block's frame scores. Clips with several blocks are read eagerly, and others lazily.
std::function<FrameScores(size_t)> split_frame_scores(const ScoreInputs& inputs, const BlockStarts& block_starts) {
  struct Block {
    size_t clip;
    std::optional<FrameScores> scores;
  };
  const auto blocks = std::make_shared<std::vector<Block>>();
  for (size_t clip = 0; clip < block_starts.size(); ++clip) {
    const std::vector<double>& starts = block_starts[clip];
    if (starts.size() == 1) {
      blocks->push_back({clip});
      continue;
    }
    const FrameScores scores = inputs.get_frame_scores(clip);
    for (size_t block = 0; block < starts.size(); ++block)
      blocks->push_back({clip, slice_frame_scores(scores, starts[block], get_block_end(starts, block))});
  }
  return [blocks, get_whole_clip = inputs.get_frame_scores](size_t index) {
    const Block& block = (*blocks)[index];
    return block.scores ? *block.scores : get_whole_clip(block.clip);
  };
}

ConfidenceIntervals remove_degenerate_intervals(const ConfidenceIntervals& intervals) {
  ConfidenceIntervals valid_intervals;
  std::vector<std::string> degenerate_names;
  for (const auto& [metric, interval] : intervals) {
    if (interval.upper - interval.lower >= kMinIntervalWidth) {
      valid_intervals[metric] = interval;
    } else {
      degenerate_names.push_back(get_metric_name(metric));
    }
  }
  if (valid_intervals.empty()) {
    throw InputError(
        "--bootstrap cannot estimate an interval: nearly every resample has the same scores, as when the predictions "
        "are all correct or all incorrect. Omit the option");
  }
  if (!degenerate_names.empty())
    log::warn("no confidence interval for {}: nearly every resample has the same value", join(degenerate_names, ", "));
  return valid_intervals;
}

}  // namespace

ScoreInputs split_into_blocks(const ScoreInputs& inputs) {
  const BlockStarts block_starts = plan_blocks(inputs);
  std::vector<Events> reference_events;
  reference_events.reserve(inputs.reference_clips.size());
  for (const GroundTruth::Clip& reference_clip : inputs.reference_clips)
    reference_events.push_back(reference_clip.events);
  reference_events = split_events(reference_events, block_starts);

  ScoreInputs blocks{.operating_point_count = inputs.operating_point_count};
  for (size_t clip = 0; clip < inputs.reference_clips.size(); ++clip) {
    const GroundTruth::Clip& reference_clip = inputs.reference_clips[clip];
    const std::vector<double>& starts = block_starts[clip];
    for (size_t block = 0; block < starts.size(); ++block) {
      const double end_seconds = std::min(get_block_end(starts, block), reference_clip.duration_seconds);
      blocks.reference_clips.push_back({.events = std::move(reference_events[blocks.reference_clips.size()]),
                                        .duration_seconds = std::max(end_seconds - starts[block], 0.0),  // 0: unknown
                                        .is_listed = reference_clip.is_listed});
    }
  }
  if (inputs.predictions) blocks.predictions = split_events(*inputs.predictions, block_starts);
  blocks.get_operating_point = [block_starts, get_events_by_clip = inputs.get_operating_point](size_t index) {
    return split_events(get_events_by_clip(index), block_starts);
  };
  if (inputs.get_frame_scores) blocks.get_frame_scores = split_frame_scores(inputs, block_starts);
  return blocks;
}

BootstrapResult compute_bootstrap(const ScoreInputs& inputs, const Scorer& scorer, int resample_count, uint64_t seed) {
  const bool has_few_clips = count_clips_with_events(inputs) < kMinClipCountWithoutBlocks;
  const ScoreInputs blocks = has_few_clips ? split_into_blocks(inputs) : ScoreInputs();
  const bool uses_blocks = blocks.reference_clips.size() > inputs.reference_clips.size();
  const ScoreInputs& units = uses_blocks ? blocks : inputs;
  if (count_clips_with_events(units) < kMinUnitCount) {
    throw InputError(
        "--bootstrap needs reference events in at least {} recordings, or blocks of {:.0f} s or more with a pause "
        "between them, but there are {}. Score more audio, or omit the option",
        kMinUnitCount, kMinBlockSeconds, count_clips_with_events(units));
  }
  const ConfidenceIntervals intervals = uses_blocks
                                            ? make_scorer(blocks, static_cast<int>(std::thread::hardware_concurrency()))
                                                  .compute_confidence_intervals(resample_count, seed)
                                            : scorer.compute_confidence_intervals(resample_count, seed);
  return {.intervals = remove_degenerate_intervals(intervals),
          .unit = uses_blocks ? BootstrapUnit::kBlocks : BootstrapUnit::kClips,
          .unit_count = std::ssize(units.reference_clips)};
}

}  // namespace sed
