#include "ops/matmul.h"

#include "ops/cpu/gemm.h"
#include "ops/cpu/rows.h"

namespace sed::cpu {

at::Tensor multiply_matrices(const at::Tensor& left, const at::Tensor& right) {
  const at::Tensor padded_right = pad_to_vector_width(right);
  const int64_t pitch = padded_right.size(1);
  const at::Tensor out = left.new_empty({left.size(0), pitch});
  parallel_for_ranges(left.size(0), [&](const WorkRange& range) {
    run_gemm({.row_count = range.end - range.begin,
              .depth = left.size(1),
              .column_count = pitch,
              .left = get_float_data(left) + range.begin * left.stride(0),
              .left_row_stride = left.stride(0),
              .left_depth_stride = left.stride(1),
              .right = get_float_data(padded_right),
              .right_stride = pitch,
              .out = get_float_data(out) + range.begin * pitch,
              .out_stride = pitch});
  });
  return out.narrow(1, 0, right.size(1));
}

}  // namespace sed::cpu
