#include "ops/cpu/gemm.h"

#include "ops/cpu/simd.h"

namespace sed::cpu {
namespace {

/// The micro-kernel: accumulates an output block of kRowCount rows and kVectorCount vectors in registers.
template <int kLaneCount, int kRowCount, int kVectorCount>
void multiply_block(const GemmArguments& gemm, int64_t row, int64_t column) {
  using Simd = SimdLanes<kLaneCount>;
  // NOLINTNEXTLINE(*-c-arrays): a template would drop the vector's attribute
  typename Simd::Vector sums[kRowCount][kVectorCount] = {};
  const float* right = gemm.right + column;
  for (int64_t segment = 0; segment < gemm.segment_count; ++segment) {
    const float* left = gemm.left + row * gemm.left_row_stride + segment * gemm.left_segment_stride;
    for (int64_t k = gemm.depth; k > 0; --k, left += gemm.left_depth_stride, right += gemm.right_stride) {
#pragma GCC unroll 8
      for (int r = 0; r < kRowCount; ++r) {
#pragma GCC unroll 4
        for (int64_t v = 0; v < kVectorCount; ++v)
          sums[r][v] += left[r * gemm.left_row_stride] * Simd::load(right + v * kLaneCount);
      }
    }
  }
#pragma GCC unroll 8
  for (int r = 0; r < kRowCount; ++r) {
#pragma GCC unroll 4
    for (int64_t v = 0; v < kVectorCount; ++v) {
      float* out = gemm.out + (row + r) * gemm.out_stride + column + v * kLaneCount;
      Simd::store(out, gemm.accumulates ? Simd::load(out) + sums[r][v] : sums[r][v]);
    }
  }
}

template <int kLaneCount, int kRowCount, int kVectorCount>
void multiply_columns(const GemmArguments& gemm, int64_t row, int64_t column) {
  for (; row + kRowCount <= gemm.row_count; row += kRowCount)
    multiply_block<kLaneCount, kRowCount, kVectorCount>(gemm, row, column);
  if constexpr (kRowCount > 1) {
    if (row < gemm.row_count) multiply_columns<kLaneCount, kRowCount - 1, kVectorCount>(gemm, row, column);
  }
}

}  // namespace

// The block sizes follow the register count: AVX-512 has 32 vector registers, and the other instruction sets have 16.
void run_gemm(const GemmArguments& arguments) {
  run_vectorised([&arguments]<int kLaneCount>(SimdLanes<kLaneCount>) {
    const GemmArguments gemm = arguments;
    int64_t column = 0;
    const auto multiply_blocks = [&]<int kRowCount, int kVectorCount>() {
      constexpr int kBlockWidth = kVectorCount * kLaneCount;
      for (; column + kBlockWidth <= gemm.column_count; column += kBlockWidth)
        multiply_columns<kLaneCount, kRowCount, kVectorCount>(gemm, 0, column);
    };
    if constexpr (kLaneCount == kMaxLaneCount) {
      multiply_blocks.template operator()<6, 4>();
      multiply_blocks.template operator()<8, 2>();
      multiply_blocks.template operator()<8, 1>();
    } else {
      multiply_blocks.template operator()<6, 2>();
    }
  });
}

}  // namespace sed::cpu
