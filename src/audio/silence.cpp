#include "audio/silence.h"

#include <algorithm>
#include <cmath>

namespace sed {

std::vector<Interval> find_digital_silence(std::span<const float> samples, double sample_rate) {
  const int64_t min_sample_count = std::min<int64_t>(std::llround(sample_rate), std::ssize(samples));
  std::vector<Interval> runs;
  // Every run that is long enough contains a probed index, so most samples of non-silent audio are never read.
  for (int64_t index = 0; index < std::ssize(samples); index += min_sample_count) {
    const auto is_equal = [&, value = samples[index]](int64_t other_index) {
      return other_index >= 0 && other_index < std::ssize(samples) &&
             std::abs(samples[other_index] - value) <= kSilenceTolerance;
    };
    int64_t begin = index;
    int64_t end = index + 1;
    while (is_equal(begin - 1)) --begin;
    while (is_equal(end)) ++end;
    if (end - begin < min_sample_count) continue;
    runs.push_back({static_cast<double>(begin) / sample_rate, static_cast<double>(end) / sample_rate});
    index = end - 1;
  }
  return runs;
}

}  // namespace sed
