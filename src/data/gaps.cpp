#include "data/gaps.h"

#include <algorithm>

namespace sed {

Events remove_gaps(const Events& events, std::span<const Interval> gaps) {
  if (gaps.empty()) return events;
  const auto shift_time = [&](double seconds) {
    double removed_seconds = 0;
    for (const Interval& gap : gaps) removed_seconds += std::clamp(seconds, gap.onset, gap.offset) - gap.onset;
    return seconds - removed_seconds;
  };
  Events remaining;
  for (const Event& event : events) {
    const auto contains_event = [&](const Interval& gap) {
      return gap.onset <= event.onset_seconds && event.offset_seconds <= gap.offset;
    };
    if (std::ranges::any_of(gaps, contains_event)) continue;
    remaining.push_back({shift_time(event.onset_seconds), shift_time(event.offset_seconds), event.label});
  }
  std::ranges::sort(remaining);
  return remaining;
}

SoftEvents remove_gaps_from_soft_events(const SoftEvents& events, std::span<const Interval> gaps) {
  SoftEvents remaining;
  for (const auto& [event, confidence] : events) {
    for (const Event& shifted_event : remove_gaps({event}, gaps)) remaining.emplace_back(shifted_event, confidence);
  }
  return remaining;
}

}  // namespace sed
