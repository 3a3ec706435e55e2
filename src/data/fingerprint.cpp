#include "data/fingerprint.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <ranges>
#include <span>

#include "base/files.h"
#include "ops/cpu/simd.h"

namespace sed {
namespace {

constexpr int64_t kSmoothingRadius = 2;    // in steps, of a triangular window
constexpr int64_t kLagSteps = 4;           // between the two level differences that a bit compares
constexpr int64_t kChunkStepCount = 4096;  // long recordings are processed in chunks, to bound memory
constexpr int64_t kEdgeStepCount = 4;      // are not compared, since a cut changes the frames beside it
constexpr float kToleranceDecibels = 6;
constexpr float kShiftedToleranceDecibels = 9;  // for a transient that falls between one recording's windows
constexpr float kDynamicRangeDecibels = 40;     // below that, a codec's noise may differ

using Levels = Fingerprinter::Levels;

/// A window spans at most three steps, so that a cut or a clip's edge disturbs few of them.
double choose_step_seconds(const FeatureSettings& settings) {
  constexpr double kStepsPerClip = 200;
  const double window_seconds =
      static_cast<double>(settings.window_samples) / static_cast<double>(settings.sample_rate);
  return std::max({settings.get_hop_seconds(), settings.clip_seconds / kStepsPerClip, window_seconds / 3});
}

StepHash hash_levels(const Levels& before, const Levels& after) {
  constexpr float kMinRiseDecibels = 1e-3F;  // so that rounding sets no bit in silence
  // A non-negative float orders as its bits do. The bit index in the lowest five makes the margins distinct.
  std::array<int32_t, Fingerprinter::kBitCount> margins{};
  uint32_t bits = 0;
#pragma omp simd reduction(| : bits)
  for (int bit = 0; bit < Fingerprinter::kBitCount; ++bit) {
    const float rise = (after[bit] - after[bit + 1]) - (before[bit] - before[bit + 1]);
    bits |= static_cast<uint32_t>(rise > kMinRiseDecibels) << bit;
    margins[bit] = (std::bit_cast<int32_t>(std::abs(rise)) & ~31) | bit;
  }
  std::array<int32_t, Fingerprinter::kBitCount> ranks{};
  for (const int32_t margin : margins) {
#pragma omp simd
    for (int bit = 0; bit < Fingerprinter::kBitCount; ++bit) ranks[bit] += margin < margins[bit] ? 1 : 0;
  }
  uint32_t weak_bits = 0;
#pragma omp simd reduction(| : weak_bits)
  for (int bit = 0; bit < Fingerprinter::kBitCount; ++bit)
    weak_bits |= static_cast<uint32_t>(ranks[bit] < Fingerprinter::kWeakBitCount) << bit;
  return {bits, weak_bits};
}

int8_t quantize_peak_level(const Levels& levels) {
  float peak = INT8_MIN;
#pragma omp simd reduction(max : peak)
  for (int group = 0; group < Fingerprinter::kGroupCount; ++group) peak = std::max(peak, levels[group]);
  return static_cast<int8_t>(std::min<float>(std::round(peak), INT8_MAX));
}

/// 10 log10(`power`) to within 0.001 dB, for a normal positive float. Unlike `std::log`, it vectorises.
float convert_to_decibels(float power) {
  const auto bits = std::bit_cast<int32_t>(power);
  const auto exponent = static_cast<float>((bits >> 23) - 127);
  const auto mantissa = std::bit_cast<float>((bits & 0x7FFFFF) | 0x3F800000);
  const float ratio = (mantissa - 1) / (mantissa + 1);  // log(mantissa) is 2 atanh(ratio)
  const float square = ratio * ratio;
  const float log_mantissa = 2 * ratio * (1 + square * (1.0F / 3 + square * (1.0F / 5 + square * (1.0F / 7))));
  return (exponent * std::numbers::ln2_v<float> + log_mantissa) * (10 / std::numbers::ln10_v<float>);
}

/// The median of a - b in one group, over the steps at which both are above `floor`.
float estimate_gain(const std::vector<Levels>& a, const std::vector<Levels>& b, int group, float floor) {
  std::vector<float> differences;
  differences.reserve(a.size());
  for (size_t step = 0; step < a.size(); ++step) {
    if (std::min(a[step][group], b[step][group]) > floor) differences.push_back(a[step][group] - b[step][group]);
  }
  if (differences.empty()) return 0;
  const auto middle = differences.begin() + std::ssize(differences) / 2;
  std::ranges::nth_element(differences, middle);
  return *middle;
}

/// Returns the weighted mean of the powers in `sums` over a triangular window, in decibels. The result omits the
/// `kSmoothingRadius + 1` steps of padding at each end.
std::vector<Levels> smooth_envelope(const std::vector<Levels>& sums, const std::vector<float>& weights,
                                    float floor_decibels) {
  const int64_t step_count = std::ssize(sums) - 2 * (kSmoothingRadius + 1);
  std::vector<Levels> envelope(step_count);
  cpu::run_vectorised([&] {
    for (int64_t step = 0; step < step_count; ++step) {
      Levels powers{};
      float weight_sum = 0;
      for (int64_t offset = -kSmoothingRadius; offset <= kSmoothingRadius; ++offset) {
        const int64_t source = step + kSmoothingRadius + 1 + offset;
        const auto weight = static_cast<float>(kSmoothingRadius + 1 - std::abs(offset));
        weight_sum += weight * weights[source];
#pragma omp simd
        for (int group = 0; group < Fingerprinter::kGroupCount; ++group) powers[group] += weight * sums[source][group];
      }
      if (weight_sum > 0) {
#pragma omp simd
        for (int group = 0; group < Fingerprinter::kGroupCount; ++group)
          envelope[step][group] = convert_to_decibels(powers[group] / weight_sum);
      } else {
        envelope[step].fill(floor_decibels);
      }
    }
  });
  return envelope;
}

constexpr int kLevelPairBinCount = 512;  // covers the sum or the difference of two int8_t levels

/// The median of a - b, over the steps at which both are above `floor`.
int estimate_level_gain(std::span<const int8_t> a, std::span<const int8_t> b, float floor) {
  std::array<uint32_t, kLevelPairBinCount> histogram{};
  int64_t total_count = 0;
  for (size_t step = 0; step < a.size(); ++step) {
    if (std::min<float>(a[step], b[step]) <= floor) continue;
    ++histogram[a[step] - b[step] + kLevelPairBinCount / 2];
    ++total_count;
  }
  if (total_count == 0) return 0;
  int median_index = 0;
  for (int64_t count = histogram[0]; 2 * count < total_count;) count += histogram[++median_index];
  return median_index - kLevelPairBinCount / 2;
}

struct LevelBin {
  BitErrors errors;
  int64_t step_count = 0;
};

/// The bit error rate of the fewest leading `bins` that hold `min_step_count` steps.
double compute_leading_error_rate(std::span<const LevelBin> bins, int64_t min_step_count) {
  LevelBin total;
  for (const LevelBin& bin : bins) {
    total.errors.error_count += bin.errors.error_count;
    total.errors.set_bit_count += bin.errors.set_bit_count;
    total.step_count += bin.step_count;
    if (total.step_count >= min_step_count) break;
  }
  return total.errors.compute_rate();
}

/// The steps at which several groups differ. The first and last step are only context.
int64_t count_mismatched_steps(const std::vector<Levels>& a, const std::vector<Levels>& b, float feature_floor,
                               float tolerance_decibels) {
  constexpr int64_t kMinMismatchedGroupCount = 2;
  const float peak = std::ranges::max(a | std::views::join);
  std::vector<int> mismatched_group_counts(a.size());
  for (int group = 0; group < Fingerprinter::kGroupCount; ++group) {
    const float gain = estimate_gain(a, b, group, feature_floor + kToleranceDecibels);
    const float floor = std::max(feature_floor + std::max(gain, 0.0F), peak - kDynamicRangeDecibels);
    for (size_t step = 1; step + 1 < a.size(); ++step) {
      // The alignment is known only to within a step.
      const auto [lowest, highest] = std::minmax({b[step - 1][group], b[step][group], b[step + 1][group]});
      const float level = std::max(a[step][group], floor);
      if (level < lowest + gain - tolerance_decibels || level > std::max(highest + gain, floor) + tolerance_decibels)
        ++mismatched_group_counts[step];
    }
  }
  return std::ranges::count_if(mismatched_group_counts, [](int count) { return count >= kMinMismatchedGroupCount; });
}

}  // namespace

Fingerprinter::Fingerprinter(FeatureSettings settings, int64_t band_count, double floor_decibels)
    : settings_(std::move(settings)),
      step_seconds_(choose_step_seconds(settings_)),
      floor_decibels_(static_cast<float>(floor_decibels)),
      powers_(size_t{1} << 16) {
  band_count = std::min(std::max<int64_t>(band_count, kGroupCount), settings_.bands);
  for (int group = 0; group <= kGroupCount; ++group) group_edges_.at(group) = group * band_count / kGroupCount;
  for (size_t bits = 0; bits < powers_.size(); ++bits) {
    const float decibels = c10::Half(static_cast<uint16_t>(bits), c10::Half::from_bits());
    powers_[bits] = std::pow(10.0F, std::clamp(decibels, -200.0F, 200.0F) / 10);
  }
}

Fingerprinter::Levels Fingerprinter::compute_group_powers(const c10::Half* frame) const {
  Levels powers{};
  for (int group = 0; group < kGroupCount; ++group) {
    const int64_t first_band = group_edges_[group];
    const int64_t end_band = std::max(group_edges_[group + 1], first_band + 1);
    for (int64_t band = first_band; band < end_band; ++band) powers[group] += powers_[frame[band].x];
    powers[group] /= static_cast<float>(end_band - first_band);
  }
  return powers;
}

std::vector<Fingerprinter::Levels> Fingerprinter::compute_envelope(const RecordingFeatures& recording,
                                                                   int64_t first_step, int64_t step_count) const {
  // Each frame is shared between the two nearest steps. The margin is for the smoothing.
  const int64_t first_padded_step = first_step - kSmoothingRadius - 1;
  const int64_t padded_count = step_count + 2 * kSmoothingRadius + 2;
  std::vector<Levels> sums(padded_count);
  std::vector<float> weights(padded_count);
  const int64_t clip_size = settings_.get_frame_count() * settings_.bands;
  const double steps_per_clip = settings_.clip_seconds / step_seconds_;
  const double steps_per_frame = settings_.get_hop_seconds() / step_seconds_;
  const auto find_clip = [&](int64_t step) { return static_cast<int64_t>(static_cast<double>(step) / steps_per_clip); };
  const int64_t end_clip = std::min(find_clip(first_padded_step + padded_count) + 1, recording.clip_count);
  for (int64_t clip = std::max<int64_t>(find_clip(first_padded_step), 0); clip < end_clip; ++clip) {
    const std::span clip_values(recording.values + clip * clip_size, clip_size);
    for (int64_t frame = 0; frame < settings_.get_frame_count(); ++frame) {
      const double step = static_cast<double>(clip) * steps_per_clip + static_cast<double>(frame) * steps_per_frame;
      const double position = step - static_cast<double>(first_padded_step);
      const auto index = static_cast<int64_t>(position);
      if (position < 0 || index + 1 >= padded_count || step * step_seconds_ > recording.duration_seconds) continue;
      const Levels powers = compute_group_powers(&clip_values[frame * settings_.bands]);
      const auto fraction = static_cast<float>(position - static_cast<double>(index));
      for (const auto& [target, weight] : {std::pair(index, 1 - fraction), std::pair(index + 1, fraction)}) {
        weights[target] += weight;
        for (int group = 0; group < kGroupCount; ++group) sums[target][group] += weight * powers[group];
      }
    }
  }
  // All of them, because a page fault also maps the pages around it.
  release_mapped_pages(as_byte_view(std::span(recording.values, recording.clip_count * clip_size)));

  return smooth_envelope(sums, weights, floor_decibels_);
}

int64_t Fingerprinter::count_steps(const RecordingFeatures& recording) const {
  return static_cast<int64_t>(recording.duration_seconds / step_seconds_);
}

void Fingerprinter::visit_hashes(const RecordingFeatures& recording,
                                 const std::function<void(int64_t, std::span<const StepHash>)>& visit) const {
  const int64_t end_step = count_steps(recording);
  for (int64_t first_step = 0; first_step < end_step; first_step += kChunkStepCount) {
    const int64_t step_count = std::min(kChunkStepCount, end_step - first_step);
    const std::vector<Levels> envelope =
        compute_envelope(recording, first_step - kLagSteps / 2, step_count + kLagSteps);
    std::vector<StepHash> hashes(step_count);
    cpu::run_vectorised([&] {
      for (int64_t step = 0; step < step_count; ++step) {
        hashes[step] = hash_levels(envelope[step], envelope[step + kLagSteps]);
        hashes[step].level = quantize_peak_level(envelope[step + kLagSteps / 2]);
      }
    });
    visit(first_step, hashes);
  }
}

double Fingerprinter::get_max_bit_error_rate() const { return is_shift_sensitive() ? 0.4 : 0.35; }

float Fingerprinter::compute_noise_floor(std::span<const int8_t> levels) const {
  return std::max(floor_decibels_ + kToleranceDecibels,
                  static_cast<float>(std::ranges::max(levels)) - kDynamicRangeDecibels);
}

bool Fingerprinter::have_similar_levels(const FingerprintView& a, const FingerprintView& b) const {
  constexpr double kMaxLevelMismatchShare = 0.03;
  const auto gain = static_cast<float>(estimate_level_gain(a.levels, b.levels, floor_decibels_ + kToleranceDecibels));
  const float floor = std::max(compute_noise_floor(a.levels), compute_noise_floor(b.levels) + gain);
  int64_t mismatch_count = 0;
  for (int64_t step = kEdgeStepCount; step < a.get_step_count() - kEdgeStepCount; ++step) {
    const auto [min_level, max_level] = std::ranges::minmax(b.levels.subspan(step - 1, 3));
    const float lowest = static_cast<float>(min_level) + gain;
    const float highest = static_cast<float>(max_level) + gain;
    const float level = std::max<float>(a.levels[step], floor);
    if (level < lowest - kShiftedToleranceDecibels || level > std::max(highest, floor) + kShiftedToleranceDecibels)
      ++mismatch_count;
  }
  return static_cast<double>(mismatch_count) <= kMaxLevelMismatchShare * static_cast<double>(a.get_step_count());
}

bool Fingerprinter::have_same_background_and_events(const FingerprintView& a, const FingerprintView& b) const {
  constexpr int64_t kMinAudibleStepCount = 24;  // with fewer, the rates are too noisy to reject a match
  constexpr double kMaxQuietErrorRate = 0.41;
  constexpr double kMaxLoudExcessErrorRate = 0.15;  // over the quiet steps' rate
  const float floor_a = compute_noise_floor(a.levels);
  const float floor_b = compute_noise_floor(b.levels);
  std::vector<LevelBin> bins(kLevelPairBinCount);  // by the sum of the two levels
  int64_t audible_count = 0;
  for (int64_t step = kEdgeStepCount; step < a.get_step_count() - kEdgeStepCount; ++step) {
    const bool is_audible =
        static_cast<float>(a.levels[step]) > floor_a && static_cast<float>(b.levels[step]) > floor_b;
    if (!is_audible || (a.hashes[step] | b.hashes[step]) == 0) continue;
    LevelBin& bin = bins[a.levels[step] + b.levels[step] + kLevelPairBinCount / 2];
    bin.errors.add_hashes(a.hashes[step], b.hashes[step]);
    ++bin.step_count;
    ++audible_count;
  }
  if (audible_count < kMinAudibleStepCount) return true;
  const double quiet_rate = compute_leading_error_rate(bins, audible_count / 3);
  std::ranges::reverse(bins);
  return quiet_rate < kMaxQuietErrorRate &&
         compute_leading_error_rate(bins, audible_count / 3) < quiet_rate + kMaxLoudExcessErrorRate;
}

bool Fingerprinter::have_same_envelope(const RecordingFeatures& a, const RecordingFeatures& b, const Overlap& overlap,
                                       double bit_error_rate) const {
  // A low rate shows that the frames coincide, so that no difference is due to a shift.
  constexpr double kMaxUnshiftedErrorRate = 0.15;
  const float tolerance_decibels =
      is_shift_sensitive() && bit_error_rate > kMaxUnshiftedErrorRate ? kShiftedToleranceDecibels : kToleranceDecibels;
  constexpr double kMaxMismatchShare = 0.01;
  int64_t mismatch_count = 0;
  const int64_t end_step = overlap.step_count - kEdgeStepCount;
  for (int64_t first_step = kEdgeStepCount; first_step < end_step; first_step += kChunkStepCount) {
    const int64_t step_count = std::min(kChunkStepCount, end_step - first_step);
    mismatch_count += count_mismatched_steps(compute_envelope(a, overlap.first_step_a + first_step - 1, step_count + 2),
                                             compute_envelope(b, overlap.first_step_b + first_step - 1, step_count + 2),
                                             floor_decibels_, tolerance_decibels);
  }
  return static_cast<double>(mismatch_count) <= kMaxMismatchShare * static_cast<double>(overlap.step_count);
}

}  // namespace sed
