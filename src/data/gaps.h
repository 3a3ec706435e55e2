#pragma once

#include <span>

#include "annotations/events.h"
#include "annotations/interval.h"

namespace sed {

/// Returns `events` on the time axis of their recording with `gaps` cut out. An event within a gap is dropped, and one
/// that overlaps a gap is shortened. `gaps` are disjoint and in order, and the last may be unbounded.
Events remove_gaps(const Events& events, std::span<const Interval> gaps);

/// Applies `remove_gaps` to each event, and keeps its confidence.
SoftEvents remove_gaps_from_soft_events(const SoftEvents& events, std::span<const Interval> gaps);

}  // namespace sed
