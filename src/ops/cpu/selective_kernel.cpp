#include <ATen/ops/zeros.h>

#include "ops/cpu/deferred_affine_rows.h"
#include "ops/selective_kernel_passes.h"

namespace sed::cpu {
namespace {

class CpuSelectiveKernelPasses : public SelectiveKernelPasses {
 public:
  explicit CpuSelectiveKernelPasses(const ActivationShape& shape) : shape_(shape) {}

  [[nodiscard]] at::Tensor sum_branches() const override {
    const at::Tensor sums = make_zero_rows();
    for_each_branch_row([&](int64_t, int64_t clip_offset, const float* first_row, const float* second_row) {
      simd_for(shape_.row_size(),
               [=, sum = get_float_data(sums) + clip_offset](int64_t i) { sum[i] += first_row[i] + second_row[i]; });
    });
    return sums.sum(get_reduced_axis());
  }

  [[nodiscard]] at::Tensor compute_weighted_sum() const override {
    const at::Tensor weight_rows = broadcast_to_rows(branch_weights);
    at::Tensor y = shape_.allocate_tensor(first_branch.values.options());
    for_each_branch_row([&](int64_t row_offset, int64_t clip_offset, const float* first_row, const float* second_row) {
      with_typed_data(y, [&](auto* data) {
        simd_for(shape_.row_size(), [=, weight = get_float_data(weight_rows) + clip_offset](int64_t i) {
          data[row_offset + i] = second_row[i] + weight[i] * (first_row[i] - second_row[i]);
        });
      });
    });
    return y;
  }

  [[nodiscard]] at::Tensor compute_weight_gradient() const override {
    const at::Tensor sums = make_zero_rows();
    for_each_branch_row([&](int64_t row_offset, int64_t clip_offset, const float* first_row, const float* second_row) {
      with_typed_data(dy, [&](const auto* dy_data) {
        simd_for(shape_.row_size(), [=, sum = get_float_data(sums) + clip_offset](int64_t i) {
          sum[i] += dy_data[row_offset + i] * (first_row[i] - second_row[i]);
        });
      });
    });
    return sums.sum(get_reduced_axis());
  }

  [[nodiscard]] Tensors compute_input_gradients(const at::Tensor& sum_gradient) const override {
    const at::Tensor weight_rows = broadcast_to_rows(branch_weights);
    const at::Tensor sum_gradient_rows = broadcast_to_rows(sum_gradient);
    DeferredAffineBackward first_backward(first_branch);
    DeferredAffineBackward second_backward(second_branch);
    for_each_row([&](int worker_index, int64_t row_offset, int64_t clip_offset, float* first_row, float* second_row) {
      with_typed_data(dy, [&](const auto* data) {
        simd_for(shape_.row_size(), [=, dy_data = data + row_offset, weight = get_float_data(weight_rows) + clip_offset,
                                     dsum = get_float_data(sum_gradient_rows) + clip_offset](int64_t i) {
          first_row[i] = dy_data[i] * weight[i] + dsum[i];
          second_row[i] = dy_data[i] * (1 - weight[i]) + dsum[i];
        });
      });
      first_backward.accumulate(worker_index, row_offset, shape_.row_size(), first_row);
      second_backward.accumulate(worker_index, row_offset, shape_.row_size(), second_row);
    });
    Tensors gradients = first_backward.get_gradients();
    gradients.append_range(second_backward.get_gradients());
    return gradients;
  }

 private:
  /// Calls `visit(worker_index, row_offset, clip_offset, scratch row, scratch row)` for each row. `clip_offset` indexes
  /// a tensor that has one row for each clip. Each clip is assigned to one worker.
  void for_each_row(const std::function<void(int, int64_t, int64_t, float*, float*)>& visit) const {
    parallel_for_ranges(shape_.clip_count, [&](const WorkRange& range) {
      const ScratchBuffer first_row(shape_.row_size());
      const ScratchBuffer second_row(shape_.row_size());
      for (int64_t row = range.begin * shape_.frame_count; row < range.end * shape_.frame_count; ++row) {
        visit(range.worker_index, row * shape_.row_size(), row / shape_.frame_count * shape_.row_size(), first_row,
              second_row);
      }
    });
  }

  /// Calls `visit(row_offset, clip_offset, first_row, second_row)` with the evaluated rows of both branches.
  void for_each_branch_row(const std::function<void(int64_t, int64_t, float*, float*)>& visit) const {
    const DeferredAffineReader first_reader(first_branch);
    const DeferredAffineReader second_reader(second_branch);
    for_each_row([&](int, int64_t row_offset, int64_t clip_offset, float* first_row, float* second_row) {
      first_reader.read(row_offset, shape_.row_size(), first_row);
      second_reader.read(row_offset, shape_.row_size(), second_row);
      visit(row_offset, clip_offset, first_row, second_row);
    });
  }

  /// Returns zeros with one row for each clip: [clips, bins, channels].
  [[nodiscard]] at::Tensor make_zero_rows() const {
    return at::zeros({shape_.clip_count, shape_.bin_count, shape_.channel_count}, at::kFloat);
  }
  [[nodiscard]] int get_reduced_axis() const { return axis == BranchSelection::kBins ? 2 : 1; }
  [[nodiscard]] at::Tensor broadcast_to_rows(const at::Tensor& x) const {
    return make_zero_rows().copy_(x.unsqueeze(get_reduced_axis()));
  }

  ActivationShape shape_;
};

}  // namespace

at::Tensor blend_branches(const DeferredAffine& first, const DeferredAffine& second, const BranchSelection& selection) {
  return run_selective_kernel_passes(
      std::make_shared<CpuSelectiveKernelPasses>(ActivationShape::from_tensor(first.values)), first, second, selection);
}

}  // namespace sed::cpu
