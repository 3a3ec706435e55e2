#include "ops/power_spectrum.h"

#include <bit>

#include "ops/cpu/simd.h"

// A real FFT of n samples is computed as a complex FFT of n / 2 points, each made of two adjacent samples, followed by
// a step that separates the spectra of the even and the odd samples.
namespace sed {
namespace {

constexpr int64_t kFrameCount = PowerSpectrum::kFrameCount;
using TwiddleFactor = std::complex<double>;
using DoubleVector = double __attribute__((vector_size(kFrameCount * sizeof(double))));
using FloatVector = float __attribute__((vector_size(kFrameCount * sizeof(float))));

/// One complex number for each frame.
struct ComplexVector {
  DoubleVector re, im;

  ComplexVector operator+(const ComplexVector& z) const { return {re + z.re, im + z.im}; }
  ComplexVector operator-(const ComplexVector& z) const { return {re - z.re, im - z.im}; }
  ComplexVector operator*(TwiddleFactor z) const {
    return {re * z.real() - im * z.imag(), re * z.imag() + im * z.real()};
  }
  [[nodiscard]] ComplexVector divide_by_i() const { return {im, -re}; }
  [[nodiscard]] ComplexVector conjugate() const { return {re, -im}; }
  [[nodiscard]] DoubleVector power() const { return re * re + im * im; }
};

/// One radix-4 decimation-in-frequency stage: splits a block of `block_size` points into four.
void apply_radix4_stage(ComplexVector* z, int64_t block_size, const TwiddleFactor* twiddle_factors,
                        int64_t twiddle_stride) {
  const int64_t quarter = block_size / 4;
  for (int64_t i = 0; i < quarter; ++i) {
    const ComplexVector even_sum = z[i] + z[i + 2 * quarter];
    const ComplexVector even_difference = z[i] - z[i + 2 * quarter];
    const ComplexVector odd_sum = z[i + quarter] + z[i + 3 * quarter];
    const ComplexVector odd_difference = (z[i + quarter] - z[i + 3 * quarter]).divide_by_i();
    z[i] = even_sum + odd_sum;
    z[i + quarter] = (even_sum - odd_sum) * twiddle_factors[2 * i * twiddle_stride];
    z[i + 2 * quarter] = (even_difference + odd_difference) * twiddle_factors[i * twiddle_stride];
    z[i + 3 * quarter] = (even_difference - odd_difference) * twiddle_factors[3 * i * twiddle_stride];
  }
}

/// In-place FFT whose output is in bit-reversed order. The traversal is depth-first, so each block is completed while
/// it is in cache.
void compute_fft(ComplexVector* z, int64_t point_count, const TwiddleFactor* twiddle_factors) {
  const int64_t min_block_size = std::countr_zero(static_cast<uint64_t>(point_count)) % 2 == 0 ? 4 : 2;
  for (int64_t offset = 0; offset < point_count; offset += min_block_size) {
    for (int64_t block_size = point_count, twiddle_stride = 2; block_size >= 4; block_size /= 4, twiddle_stride *= 4) {
      if ((offset & (block_size - 1)) == 0) apply_radix4_stage(z + offset, block_size, twiddle_factors, twiddle_stride);
    }
    if (min_block_size == 4) continue;
    const ComplexVector difference = z[offset] - z[offset + 1];
    z[offset] = z[offset] + z[offset + 1];
    z[offset + 1] = difference;
  }
}

}  // namespace

void PowerSpectrum::compute_radix4(double* frames, float* powers) const {
  cpu::run_vectorised([z = reinterpret_cast<ComplexVector*>(frames), out = reinterpret_cast<FloatVector*>(powers),
                       point_count = sample_count_ / 2, twiddle_factors = twiddle_factors_.data(),
                       bit_reversed = bit_reversed_.data()] {
    compute_fft(z, point_count, twiddle_factors);
    for (int64_t k = 0; k <= point_count / 2; ++k) {
      const ComplexVector mirror = z[bit_reversed[k == 0 ? 0 : point_count - k]].conjugate();
      const ComplexVector even = z[bit_reversed[k]] + mirror;
      const ComplexVector odd = (z[bit_reversed[k]] - mirror).divide_by_i() * twiddle_factors[k];
      out[k] = __builtin_convertvector((even + odd).power() / 4, FloatVector);
      out[point_count - k] = __builtin_convertvector((even - odd).power() / 4, FloatVector);
    }
  });
}

}  // namespace sed
