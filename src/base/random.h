#pragma once

#include <cstdint>
#include <string_view>

namespace sed {

/// A stateless, splittable random number generator. A key is derived from the seed by a path, as in
/// `RngKey(seed) / "teacher" / step / clip`. Each sample is a pure function of that path, so any rank can compute it
/// and checkpoints store no generator state.
class RngKey {
 public:
  explicit constexpr RngKey(uint64_t seed) : bits_(mix_bits(seed)) {}

  constexpr RngKey operator/(int64_t index) const { return RngKey(bits_ + static_cast<uint64_t>(index)); }
  RngKey operator/(std::string_view name) const;

  [[nodiscard]] constexpr uint64_t bits() const { return bits_; }

  /// Returns a sample of the uniform distribution on [low, high).
  [[nodiscard]] constexpr double uniform(double low = 0, double high = 1) const {
    return low + (high - low) * static_cast<double>(bits_ >> 11) * 0x1p-53;
  }

  /// Returns a sample of the standard normal distribution.
  [[nodiscard]] double normal() const;

  /// Returns a sample of the Beta(alpha, alpha) distribution. Slow if `alpha` is much greater than 1.
  [[nodiscard]] double beta(double alpha) const;

  /// Returns the image of `index` under a random permutation of [0, size).
  [[nodiscard]] int64_t permute_index(int64_t index, int64_t size) const;

 private:
  /// SplitMix64's output function.
  static constexpr uint64_t mix_bits(uint64_t x) {
    x += 0x9e3779b97f4a7c15;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  uint64_t bits_;
};

}  // namespace sed
