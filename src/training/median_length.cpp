#include "training/median_length.h"

#include <algorithm>

namespace sed {

std::vector<EventRule> fit_median_lengths(const EventRule& rule, const Corpus& corpus, const FrameGrid& grid) {
  if (rule.median_frames > 0) return {rule};
  std::vector<EventRule> rules(corpus.classes.size(), rule);
  for (size_t index = 0; index < rules.size(); ++index) {
    int64_t& median_frames = rules[index].median_frames = EventRule().median_frames;
    const auto durations = corpus.event_durations.find(corpus.classes[index]);
    if (durations == corpus.event_durations.end()) continue;
    // Uses the 10th percentile, because the shortest events are often truncated by a recording's boundary.
    const double short_event_frames = durations->second[durations->second.size() / 10] / grid.frame_seconds;
    while (median_frames > 1 && static_cast<double>(median_frames) > short_event_frames) median_frames -= 2;
  }
  return rules;
}

}  // namespace sed
