#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <type_traits>

// Each fused CPU loop is written once, compiled for every SIMD width, and dispatched at run time to the widest that the
// CPU supports.
namespace sed::cpu {

/// The number of floats in the widest SIMD vector. Matrix rows are padded to a multiple of it.
inline constexpr int64_t kMaxLaneCount = 16;

constexpr int64_t ceil_div(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t round_up(int64_t value, int64_t multiple) { return ceil_div(value, multiple) * multiple; }

// GCC ignores these attributes in an alias.
template <int kLaneCount>
struct VectorTypes {
  typedef float Aligned __attribute__((vector_size(kLaneCount * sizeof(float))));  // NOLINT(modernize-use-using)
  typedef Aligned Unaligned __attribute__((aligned(alignof(float))));              // NOLINT(modernize-use-using)
};

/// Explicit SIMD vectors, for loops that must control register allocation. Other loops are scalar code under
/// `#pragma omp simd`.
template <int kLaneCount>
struct SimdLanes {
  using Vector = VectorTypes<kLaneCount>::Aligned;
  using Unaligned = VectorTypes<kLaneCount>::Unaligned;

  static Vector load(const float* source) { return *reinterpret_cast<const Unaligned*>(source); }
  static void store(float* destination, Vector values) { *reinterpret_cast<Unaligned*>(destination) = values; }

  /// Reduces the lanes by repeatedly combining the lower half with the upper half.
  template <class Combine>
  static float reduce(Vector values, const Combine& combine) {
    if constexpr (kLaneCount == 2) {
      return combine(float{values[0]}, float{values[1]});
    } else {
      typename SimdLanes<kLaneCount / 2>::Vector low;
      typename SimdLanes<kLaneCount / 2>::Vector high;
      std::memcpy(&low, &values, sizeof low);
      std::memcpy(&high, reinterpret_cast<const char*>(&values) + sizeof low, sizeof high);
      return SimdLanes<kLaneCount / 2>::reduce(combine(low, high), combine);
    }
  }
};

enum class InstructionSet : uint8_t { kBaseline, kAvx2, kAvx512 };

/// Returns the instruction set that LibTorch selected. The environment variable ATEN_CPU_CAPABILITY can lower it.
InstructionSet get_instruction_set();

template <int kLaneCount, class Body>
void run_with_lanes(const Body& body) {
  if constexpr (std::is_invocable_v<Body>) {
    body();
  } else {
    body(SimdLanes<kLaneCount>());
  }
}

#ifdef __x86_64__
template <class Body>
[[gnu::flatten, gnu::target("avx512f,avx512vl,avx512bw,avx512dq,fma")]] void run_avx512(Body body) {
  run_with_lanes<16>(body);
}

template <class Body>
[[gnu::flatten, gnu::target("avx2,fma")]] void run_avx2(Body body) {
  run_with_lanes<8>(body);
}
#endif

template <class Body>
[[gnu::flatten, gnu::noinline]] void run_baseline(Body body) {
  run_with_lanes<4>(body);
}

/// Runs `body()` or `body(SimdLanes<n>())`, inlined into a function that is compiled for the CPU's instruction set.
template <class Body>
void run_vectorised(const Body& body) {
#ifdef __x86_64__
  static const InstructionSet instruction_set = get_instruction_set();
  if (instruction_set == InstructionSet::kAvx512) return run_avx512(body);
  if (instruction_set == InstructionSet::kAvx2) return run_avx2(body);
#endif
  run_baseline(body);
}

/// Calls `visit(i)` for each i in [0, count), vectorised. The iterations must be independent.
template <class Visitor>
void simd_for(int64_t count, const Visitor& visit) {
  run_vectorised([=] {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) visit(i);
  });
}

/// Calls `visit(i, i % period)` for each i in [0, count), vectorised, over channels-last values. `period` is a multiple
/// of the channel count, and per-channel coefficients are repeated to that length, so that vectors are full for any
/// channel count.
template <class Visitor>
void simd_for(int64_t count, int64_t period, const Visitor& visit) {
  run_vectorised([=] {
    for (int64_t offset = 0; offset < count; offset += period) {
      const int64_t length = std::min(period, count - offset);
#pragma omp simd
      for (int64_t period_index = 0; period_index < length; ++period_index) visit(offset + period_index, period_index);
    }
  });
}

}  // namespace sed::cpu
