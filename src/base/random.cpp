#include "base/random.h"

#include <bit>
#include <cmath>
#include <numbers>
#include <utility>

#include "base/hash.h"

namespace sed {

RngKey RngKey::operator/(std::string_view name) const { return RngKey(hash_bytes(name, bits_)); }

// A Feistel network permutes [0, 4^k), where 4^k > size. Cycle walking (repeating it until the value is below `size`)
// restricts the permutation to [0, size).
int64_t RngKey::permute_index(int64_t index, int64_t size) const {
  constexpr int kRoundCount = 8;
  const auto half_bit_count = (std::bit_width(static_cast<uint64_t>(size)) + 1) / 2;
  const int64_t mask = (int64_t{1} << half_bit_count) - 1;
  do {
    int64_t left = index >> half_bit_count;
    int64_t right = index & mask;
    for (int round = 0; round < kRoundCount; ++round) {
      left = std::exchange(right, left ^ static_cast<int64_t>((*this / round / right).bits() & mask));
    }
    index = (left << half_bit_count) | right;
  } while (index >= size);
  return index;
}

// Box-Muller transform.
double RngKey::normal() const {
  return std::sqrt(-2 * std::log1p(-(*this / 0).uniform())) * std::cos((*this / 1).uniform(0, 2 * std::numbers::pi));
}

// Jöhnk's rejection sampler.
double RngKey::beta(double alpha) const {
  for (int64_t draw_index = 0;; draw_index += 2) {
    const double x = std::pow((*this / draw_index).uniform(), 1 / alpha);
    const double y = std::pow((*this / (draw_index + 1)).uniform(), 1 / alpha);
    if (x + y > 0 && x + y <= 1) return x / (x + y);
  }
}

}  // namespace sed
