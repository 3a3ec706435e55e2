#pragma once

#include <ATen/core/Tensor.h>

#include <span>
#include <vector>

#include "config/settings.h"
#include "ops/power_spectrum.h"

namespace sed {

inline constexpr double kMinDecibels = -50;
inline constexpr double kMaxDecibels = 80;

/// Log-mel spectrogram: reflect padding, a symmetric Hamming window, magnitude spectrum, unnormalised mel filters up to
/// the Nyquist frequency, and decibels. With `mel_scale = "kaldi"`, computes Kaldi's filterbank features instead, also
/// with centred frames and in decibels. Thread-safe.
class LogMel {
 public:
  explicit LogMel(const FeatureSettings& settings);

  /// Returns the float32 log-mel spectrogram of `clip` in decibels, [frames, mel_bins].
  at::Tensor operator()(std::span<const float> clip) const;

  // The ONNX export reproduces the transform from the members below.
  static constexpr double kPreEmphasis = 0.97;
  struct DecibelScale {
    double floor, decibels_per_decade, min_decibels, max_decibels;
  };
  [[nodiscard]] bool is_kaldi() const { return is_kaldi_; }
  [[nodiscard]] const std::vector<double>& window() const { return window_; }
  [[nodiscard]] int64_t fft_samples() const { return fft_samples_; }
  [[nodiscard]] at::Tensor make_filterbank(int64_t bin_count) const;  // [bin_count, mel_bins]
  [[nodiscard]] DecibelScale get_decibel_scale() const;

 private:
  /// The non-zero weights of one triangular mel filter.
  struct MelFilter {
    int64_t first_bin = 0;
    std::vector<float> weights;
  };

  // apply_window and apply_filterbank process one frame in each SIMD lane.
  void apply_window(const float* frame, double* out) const;
  void apply_filterbank(float* powers, float* mel, int64_t lane_stride) const;

  bool is_kaldi_;
  int64_t hop_samples_;
  int64_t fft_samples_;
  PowerSpectrum power_spectrum_;
  std::vector<double> window_;
  std::vector<MelFilter> filters_;
};

}  // namespace sed
