#include "ops/power_spectrum.h"

#include <bit>
#include <numbers>

namespace sed {

PowerSpectrum::PowerSpectrum(int64_t sample_count) : sample_count_(sample_count), bit_reversed_(sample_count / 2) {
  for (int64_t k = 0; k < sample_count; ++k) {
    twiddle_factors_.push_back(
        std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(sample_count)));
  }
  for (int64_t i = 1; i < sample_count / 2; ++i) bit_reversed_[i] = bit_reversed_[i / 2] / 2 + i % 2 * sample_count / 4;
}

void PowerSpectrum::operator()(double* frames, float* powers) const {
  std::has_single_bit(static_cast<uint64_t>(sample_count_)) ? compute_radix4(frames, powers)
                                                            : compute_reference(frames, powers);
}

}  // namespace sed
