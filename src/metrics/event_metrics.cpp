#include "metrics/event_metrics.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "base/error.h"

namespace sed {
namespace {

constexpr double kCollarSeconds = 0.2;
constexpr double kOffsetCollarFraction = 0.2;
constexpr int64_t kMaxCandidatePairCount = 50'000'000;
constexpr int kNoIndex = -1;

using CandidateLists = std::vector<std::vector<int>>;  // for each reference event, indices of predicted events

bool is_within_collars(const Event& reference_event, const Event& predicted_event) {
  const double duration_seconds = reference_event.offset_seconds - reference_event.onset_seconds;
  return std::abs(reference_event.onset_seconds - predicted_event.onset_seconds) <= kCollarSeconds &&
         std::abs(reference_event.offset_seconds - predicted_event.offset_seconds) <=
             std::max(kCollarSeconds, kOffsetCollarFraction * duration_seconds);
}

/// Returns, for each reference event, the ascending indices of the predictions of any class that are within the
/// collars.
CandidateLists find_candidates(const Events& reference_events, const Events& predicted_events) {
  const auto get_onset = [&](int index) { return predicted_events[index].onset_seconds; };
  std::vector<int> indices_by_onset(predicted_events.size());
  std::ranges::iota(indices_by_onset, 0);
  std::ranges::sort(indices_by_onset, {}, get_onset);
  CandidateLists candidates;
  int64_t pair_count = 0;
  for (const Event& event : reference_events) {
    std::vector<int>& event_candidates = candidates.emplace_back();
    auto iterator = std::ranges::lower_bound(indices_by_onset, event.onset_seconds - 2 * kCollarSeconds, {}, get_onset);
    for (; iterator != indices_by_onset.end() && get_onset(*iterator) < event.onset_seconds + 2 * kCollarSeconds;
         ++iterator, ++pair_count) {
      if (is_within_collars(event, predicted_events[*iterator])) event_candidates.push_back(*iterator);
    }
    if (pair_count > kMaxCandidatePairCount) {
      throw InputError(
          "one clip has over {} pairs of reference and predicted events with nearly equal onsets. Check for duplicate "
          "rows",
          kMaxCandidatePairCount);
    }
    std::ranges::sort(event_candidates);
  }
  return candidates;
}

/// A maximum matching of reference events to predictions of the same class: a greedy pass, then augmenting paths.
class BipartiteMatching {
 public:
  BipartiteMatching(const Events& reference_events, const Events& predicted_events, CandidateLists candidates)
      : candidates_(std::move(candidates)),
        event_to_prediction_(reference_events.size(), kNoIndex),
        prediction_to_event_(predicted_events.size(), kNoIndex),
        search_parent_(predicted_events.size(), kNoIndex) {
    for (int event = 0; event < std::ssize(reference_events); ++event) {
      std::erase_if(candidates_[event],
                    [&](int candidate) { return predicted_events[candidate].label != reference_events[event].label; });
      const auto unmatched =
          std::ranges::find_if(candidates_[event], [&](int candidate) { return !is_prediction_matched(candidate); });
      if (unmatched != candidates_[event].end()) match_pair(event, *unmatched);
    }
    for (int event = 0; event < std::ssize(reference_events); ++event) {
      if (!is_event_matched(event)) augment_matching(event);
    }
  }

  [[nodiscard]] bool is_event_matched(int event) const { return event_to_prediction_[event] != kNoIndex; }
  [[nodiscard]] bool is_prediction_matched(int prediction) const {
    return prediction_to_event_[prediction] != kNoIndex;
  }

 private:
  /// Matches `event` with `prediction`, and returns the event's previous prediction or kNoIndex.
  int match_pair(int event, int prediction) {
    prediction_to_event_[prediction] = event;
    return std::exchange(event_to_prediction_[event], prediction);
  }

  /// Searches breadth-first for an augmenting path from `start_event`. Predictions visited by a failed search can never
  /// be on an augmenting path, so they stay marked in `search_parent_`.
  void augment_matching(int start_event) {
    std::vector<int> event_queue = {start_event};
    std::vector<int> visited_predictions;
    for (size_t queue_index = 0; queue_index < event_queue.size(); ++queue_index) {
      for (int prediction : candidates_[event_queue[queue_index]]) {
        if (search_parent_[prediction] != kNoIndex) continue;
        search_parent_[prediction] = event_queue[queue_index];
        visited_predictions.push_back(prediction);
        if (is_prediction_matched(prediction)) {
          event_queue.push_back(prediction_to_event_[prediction]);
          continue;
        }
        while (prediction != kNoIndex) prediction = match_pair(search_parent_[prediction], prediction);
        for (const int candidate : visited_predictions) search_parent_[candidate] = kNoIndex;
        return;
      }
    }
  }

  CandidateLists candidates_;
  std::vector<int> event_to_prediction_;
  std::vector<int> prediction_to_event_;
  std::vector<int> search_parent_;
};

}  // namespace

void append_event_counts(const GroundTruth& ground_truth, size_t clip_index, const Events& predicted_events,
                         std::vector<ClipClassCounts>& clip_counts) {
  const Events& reference_events = ground_truth.clips[clip_index].events;
  const CandidateLists candidates = find_candidates(reference_events, predicted_events);
  const BipartiteMatching matching(reference_events, predicted_events, candidates);
  std::map<int, DetectionCounts> counts_by_class;
  std::vector<bool> is_unassigned(predicted_events.size());
  for (int prediction = 0; prediction < std::ssize(predicted_events); ++prediction) {
    is_unassigned[prediction] = !matching.is_prediction_matched(prediction);
    if (is_unassigned[prediction])
      ++counts_by_class[find_class_index(predicted_events[prediction].label, ground_truth.classes)].false_positives;
  }
  for (int event = 0; event < std::ssize(reference_events); ++event) {
    DetectionCounts& counts = counts_by_class[find_class_index(reference_events[event].label, ground_truth.classes)];
    ++(matching.is_event_matched(event) ? counts.true_positives : counts.false_negatives);
    const auto substitute =
        std::ranges::find_if(candidates[event], [&](int candidate) -> bool { return is_unassigned[candidate]; });
    if (matching.is_event_matched(event) || substitute == candidates[event].end()) continue;
    is_unassigned[*substitute] = false;
    ++counts.substitutions;
  }
  for (const auto& [class_index, counts] : counts_by_class) clip_counts.push_back({clip_index, class_index, counts});
}

}  // namespace sed
