#pragma once

#include <vector>

#include "data/sources.h"

namespace sed {

/// Throws InputError if most events of a training class lie entirely above half of `sample_rate`. An event's frequency
/// band comes from its label if present, and is otherwise measured on a few recordings of the class.
void validate_event_bands(const std::vector<AnnotatedDataset>& datasets, int64_t sample_rate);

}  // namespace sed
