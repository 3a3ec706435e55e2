#pragma once

#include <cstdint>

namespace sed::cpu {

/// The arguments of out = left × right, for small float matrices that fit in cache. Strides are in elements.
struct GemmArguments {
  int64_t row_count, depth;
  int64_t column_count;  // a multiple of kMaxLaneCount

  const float* left;
  int64_t left_row_stride;
  int64_t left_depth_stride = 1;

  const float* right;
  int64_t right_stride;

  float* out;
  int64_t out_stride;
  bool accumulates = false;  // add the product to `out` instead of overwriting it

  /// The reduction axis has `segment_count` segments of `depth` elements each. They are `left_segment_stride` apart in
  /// `left`, and consecutive in `right`.
  int64_t segment_count = 1;
  int64_t left_segment_stride = 0;
};

void run_gemm(const GemmArguments& arguments);

}  // namespace sed::cpu
