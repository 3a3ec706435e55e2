#pragma once

#include <c10/util/Half.h>

#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "config/settings.h"

namespace sed {

/// One recording's log-mels, [clips, frames, bands], in a mapped shard.
struct RecordingFeatures {
  const c10::Half* values;
  int64_t clip_count;
  double duration_seconds;
};

/// The hash of one time step. Bit b says whether the level difference of band groups b and b + 1 is rising, as in
/// Haitsma and Kalker (2002). Gain changes no bit, and lossy coding or a shift by part of a frame changes few.
struct StepHash {
  uint32_t bits = 0;
  uint32_t weak_bits = 0;  // a mask of the `kWeakBitCount` that are nearest to flipping
  int8_t level = 0;        // of the loudest group, in decibels
};

/// The `StepHash::bits` and `StepHash::level` of consecutive steps.
struct FingerprintView {
  std::span<const uint32_t> hashes;
  std::span<const int8_t> levels;

  [[nodiscard]] int64_t get_step_count() const { return std::ssize(hashes); }
  [[nodiscard]] FingerprintView slice_steps(int64_t first_step, int64_t step_count) const {
    return {hashes.subspan(first_step, step_count), levels.subspan(first_step, step_count)};
  }
};

/// The bit error rate is the differing bits per set bit, so bits that silence leaves unset are no evidence.
/// Unrelated audio has a rate of 0.5.
struct BitErrors {
  int64_t error_count = 0;
  int64_t set_bit_count = 0;

  void add_hashes(uint32_t a, uint32_t b) {
    error_count += std::popcount(a ^ b);
    set_bit_count += std::popcount(a) + std::popcount(b);
  }
  [[nodiscard]] double compute_rate() const {
    return set_bit_count > 0 ? static_cast<double>(error_count) / static_cast<double>(set_bit_count) : 1;
  }
};

/// The steps of two recordings that are aligned with each other.
struct Overlap {
  int64_t first_step_a, first_step_b, step_count;
};

/// Reduces log-mels to a coarse envelope, and that to a fingerprint. One object can serve many threads.
class Fingerprinter {
 public:
  static constexpr int kBitCount = 24;
  static constexpr int kGroupCount = kBitCount + 1;
  static constexpr int kWeakBitCount = 6;
  using Levels = std::array<float, kGroupCount>;

  /// Uses the lowest `band_count` mel bands. `floor_decibels` is the value at which the features are clamped.
  Fingerprinter(FeatureSettings settings, int64_t band_count, double floor_decibels);

  [[nodiscard]] int64_t count_steps(const RecordingFeatures& recording) const;

  /// Calls `visit` with consecutive chunks of the recording's hashes, so that memory does not grow with its length.
  void visit_hashes(const RecordingFeatures& recording,
                    const std::function<void(int64_t first_step, std::span<const StepHash>)>& visit) const;

  /// The limit for a copy, over the whole overlap.
  [[nodiscard]] double get_max_bit_error_rate() const;

  /// A cheap approximation of `have_same_envelope`, from the levels of two aligned fingerprints of equal length.
  [[nodiscard]] bool have_similar_levels(const FingerprintView& a, const FingerprintView& b) const;

  /// Whether two aligned fingerprints of equal length agree both in their quietest and in their loudest steps. Those
  /// that share only their events differ in the former, and those that share only a background in the latter.
  [[nodiscard]] bool have_same_background_and_events(const FingerprintView& a, const FingerprintView& b) const;

  /// Whether neither recording has a sound in the overlap that the other lacks, at any gain for each band group.
  /// `bit_error_rate` is that of their fingerprints in the overlap.
  [[nodiscard]] bool have_same_envelope(const RecordingFeatures& a, const RecordingFeatures& b, const Overlap& overlap,
                                        double bit_error_rate) const;

 private:
  /// Whether windows overlap by under half. A copy that is shifted by part of a hop then has noticeably other features.
  [[nodiscard]] bool is_shift_sensitive() const { return 2 * settings_.hop_samples > settings_.window_samples; }

  /// In decibels. At or below it, clamping or a codec's noise may make a copy differ.
  [[nodiscard]] float compute_noise_floor(std::span<const int8_t> levels) const;

  /// In decibels, smoothed over time. Steps outside the recording are at the floor.
  [[nodiscard]] std::vector<Levels> compute_envelope(const RecordingFeatures& recording, int64_t first_step,
                                                     int64_t step_count) const;
  [[nodiscard]] Levels compute_group_powers(const c10::Half* frame) const;

  FeatureSettings settings_;
  double step_seconds_;
  float floor_decibels_;
  std::array<int64_t, kGroupCount + 1> group_edges_{};
  std::vector<float> powers_;  // by the bits of a decibel value in fp16
};

}  // namespace sed
