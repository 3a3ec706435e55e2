#include "ops/cpu/row_convolution.h"

namespace sed::cpu {

FilterView FilterView::from_tensor(const at::Tensor& weight, int64_t outputs_per_group) {
  return {get_float_data(weight), outputs_per_group * weight.stride(0),
          weight.stride(0),       weight.stride(1),
          weight.stride(2),       weight.stride(3)};
}

FilterView FilterView::make_transposed(const ConvolutionGeometry& geometry) const {
  return {data + (geometry.kernel_frames - 1) * frame_stride + (geometry.kernel_bins - 1) * bin_stride,
          group_stride,
          input_stride,
          output_stride,
          -frame_stride,
          -bin_stride};
}

SlidingWindow::SlidingWindow(const RowSource& source, const ActivationShape& shape, int64_t step_frames,
                             int64_t padding_frames, int64_t padding_bins, int64_t pitch_bins)
    : source_(&source),
      shape_(shape),
      step_frames_(step_frames),
      padding_frames_(padding_frames),
      left_padding_(padding_bins * shape.channel_count),
      pitch_(pitch_bins * shape.channel_count),
      values_((step_frames + 2 * padding_frames) * pitch_) {}

const float* SlidingWindow::move_to(int64_t clip, int64_t frame) {
  const int64_t reused_row_count = clip == clip_ && frame == frame_ + step_frames_ ? 2 * padding_frames_ : 0;
  std::copy_n(values_ + step_frames_ * pitch_, reused_row_count * pitch_, +values_);
  for (int64_t row = reused_row_count; row < step_frames_ + 2 * padding_frames_; ++row) {
    float* values = values_ + row * pitch_ + left_padding_;
    if (const int64_t source_frame = frame - padding_frames_ + row;
        source_frame >= 0 && source_frame < shape_.frame_count) {
      const int64_t source_row = clip * shape_.frame_count + source_frame;
      (*source_)(source_row, values);
    } else {
      std::fill_n(values, shape_.row_size(), 0.0F);
    }
  }
  clip_ = clip;
  frame_ = frame;
  return values_;
}

FilterPanels::FilterPanels(const ConvolutionGeometry& geometry)
    : geometry_(geometry),
      padded_output_count_(round_up(geometry.outputs_per_group, kMaxLaneCount)),
      panel_width_(std::min(padded_output_count_, 4 * kMaxLaneCount)),
      panels_per_group_(ceil_div(padded_output_count_, panel_width_)) {}

template <class Visitor>
void FilterPanels::for_each_tap(const FilterView& filter, int64_t panel, const Visitor& visit) const {
  const int64_t first_output = panel % panels_per_group_ * panel_width_;
  const int64_t output_count = std::min(panel_width_, geometry_.outputs_per_group - first_output);
  const int64_t panel_offset = get_group_index(panel) * filter.group_stride + first_output * filter.output_stride;
  // Outputs are processed in small chunks: their strides are often powers of two, so more would cause cache conflict
  // misses.
  for (int64_t chunk_begin = 0; chunk_begin < output_count; chunk_begin += kMaxLaneCount / 2) {
    const int64_t chunk_end = std::min(chunk_begin + kMaxLaneCount / 2, output_count);
    for (int64_t tap = 0; tap < geometry_.kernel_frames * geometry_.kernel_bins; ++tap) {
      const int64_t tap_offset = panel_offset + tap / geometry_.kernel_bins * filter.frame_stride +
                                 tap % geometry_.kernel_bins * filter.bin_stride;
      for (int64_t input = 0; input < geometry_.inputs_per_group; ++input) {
        const int64_t packed_index = (tap * geometry_.inputs_per_group + input) * panel_width_;
        for (int64_t output = chunk_begin; output < chunk_end; ++output)
          visit(filter.data[tap_offset + input * filter.input_stride + output * filter.output_stride],
                packed_index + output);
      }
    }
  }
}

void FilterPanels::pack(const FilterView& filter, int64_t panel, float* packed) const {
  for_each_tap(filter, panel, [=](float tap, int64_t packed_index) { packed[packed_index] = tap; });
}

void FilterPanels::unpack(const float* packed, int64_t panel, const FilterView& filter) const {
  for_each_tap(filter, panel, [=](float& tap, int64_t packed_index) { tap = packed[packed_index]; });
}

ScratchBuffer parallel_sum(int64_t item_count, int64_t buffer_size,
                           const std::function<void(const WorkRange&, float*)>& work) {
  constexpr int64_t kMaxTotalValueCount = int64_t{1} << 28;  // 1 GiB of floats
  std::vector<ScratchBuffer> partial_sums(
      std::min({int64_t{get_worker_count()}, item_count, ceil_div(kMaxTotalValueCount, buffer_size)}));
  parallel_for_ranges(
      item_count,
      [&](const WorkRange& range) { work(range, partial_sums[range.worker_index] = ScratchBuffer(buffer_size)); },
      std::ssize(partial_sums));
  parallel_for_ranges(buffer_size / kMaxLaneCount, [&](const WorkRange& range) {
    for (size_t worker_index = 1; worker_index < partial_sums.size(); ++worker_index) {
      simd_for((range.end - range.begin) * kMaxLaneCount,
               [sum = partial_sums[0] + range.begin * kMaxLaneCount,
                partial_sum = partial_sums[worker_index] + range.begin * kMaxLaneCount](int64_t i) {
                 sum[i] += partial_sum[i];
               });
    }
  });
  return std::move(partial_sums[0]);
}

}  // namespace sed::cpu
