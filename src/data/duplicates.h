#pragma once

#include <span>
#include <vector>

#include "data/fingerprint.h"

namespace sed {

struct DuplicateCandidate {
  RecordingFeatures features;
  bool is_indexed;  // others are compared with it
  bool is_queried;  // it is compared with the indexed ones
};

/// Returns, for each queried recording, the indices of the indexed ones that are near-duplicates of it, in ascending
/// order. Two recordings are near-duplicates if nearly all of the shorter one is in the longer one, at any gain, sample
/// rate or lossy encoding. The time is linear in the length of the audio.
std::vector<std::vector<size_t>> find_near_duplicates(std::span<const DuplicateCandidate> recordings,
                                                      const Fingerprinter& fingerprinter, int thread_count);

}  // namespace sed
