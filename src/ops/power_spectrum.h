#pragma once

#include <complex>
#include <cstdint>
#include <vector>

namespace sed {

/// Computes the squared DFT magnitudes of kFrameCount real frames at once. It uses fp64, because fp32 rounding noise
/// would mask bands that are 100 dB below a loud tone.
class PowerSpectrum {
 public:
  static constexpr int64_t kFrameCount = 8;

  /// `sample_count` is the length of a frame, and must be even.
  explicit PowerSpectrum(int64_t sample_count);

  /// Maps `frames` [sample_count, kFrameCount], which it overwrites, to `powers` [sample_count / 2 + 1, kFrameCount].
  /// Both must be aligned to a cache line.
  void operator()(double* frames, float* powers) const;

  /// Uses LibTorch's FFT, for any even `sample_count`.
  void compute_reference(double* frames, float* powers) const;

  /// Requires `sample_count` to be a power of two. Each frame occupies one SIMD lane, so no shuffles are needed.
  void compute_radix4(double* frames, float* powers) const;

 private:
  int64_t sample_count_;
  std::vector<std::complex<double>> twiddle_factors_;  // e^(-2πi k / sample_count)
  std::vector<int64_t> bit_reversed_;                  // the bit-reversal permutation of [0, sample_count / 2)
};

}  // namespace sed
