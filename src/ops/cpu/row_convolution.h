#pragma once

#include <functional>

#include "ops/cpu/rows.h"

// Convolutions that read and write rows of floats through callbacks, so that the preceding and following elementwise
// operations are fused and run in cache.
namespace sed::cpu {

/// The sizes of a convolution with a stride of 1 and "same" padding.
struct ConvolutionGeometry {
  int64_t clip_count, frame_count, bin_count;
  int64_t group_count;
  int64_t inputs_per_group, outputs_per_group;  // channels
  int64_t kernel_frames, kernel_bins;
  bool is_bf16;  // activations are rounded to bf16, so an algorithm's error may be ten times larger
};

/// A non-owning strided view of a filter.
struct FilterView {
  float* data;
  int64_t group_stride, output_stride, input_stride, frame_stride, bin_stride;  // in elements

  /// `weight` is [groups × outputs_per_group, inputs per group, kernel frames, kernel bins].
  static FilterView from_tensor(const at::Tensor& weight, int64_t outputs_per_group);

  /// Returns the filter that computes the input's gradient: rotated by 180°, with input and output channels swapped.
  [[nodiscard]] FilterView make_transposed(const ConvolutionGeometry& geometry) const;
};

/// `row` is clip × frame count + frame. Workers call these concurrently. A sink receives each row exactly once.
using RowSource = std::function<void(int64_t row, float* out)>;
using RowSink = std::function<void(int worker_index, int64_t row, const float* values)>;

struct ConvolutionAlgorithm {
  void (*convolve)(const ConvolutionGeometry&, const FilterView& filter, const RowSource& input, const RowSink& output);
  void (*compute_filter_gradient)(const ConvolutionGeometry&, const RowSource& input, const RowSource& output_gradient,
                                  const FilterView& filter_gradient);
};

/// Requires kernel sizes of 3, 5 or 7, and per-group channel counts that are multiples of kMaxLaneCount.
ConvolutionAlgorithm get_winograd_algorithm();

/// Requires a single group.
ConvolutionAlgorithm get_direct_algorithm();

/// Requires one channel in each group, and a group count that is a multiple of kMaxLaneCount.
ConvolutionAlgorithm get_depthwise_algorithm();

/// A buffer of the zero-padded input rows under a filter that advances through a clip by `step_frames` frames at a
/// time.
class SlidingWindow {
 public:
  /// `pitch_bins` is the row width including all padding, of which `padding_bins` is on the left.
  SlidingWindow(const RowSource& source, const ActivationShape& shape, int64_t step_frames, int64_t padding_frames,
                int64_t padding_bins, int64_t pitch_bins);

  /// Loads and returns the frames in [frame - padding_frames, frame + step_frames + padding_frames).
  const float* move_to(int64_t clip, int64_t frame);

  [[nodiscard]] int64_t pitch() const { return pitch_; }

 private:
  const RowSource* source_;
  ActivationShape shape_;
  int64_t step_frames_, padding_frames_, left_padding_, pitch_;
  ScratchBuffer values_;
  int64_t clip_ = -1, frame_ = 0;
};

/// Partitions a filter's output channels into contiguous panels, each as wide as the register block of `run_gemm`.
class FilterPanels {
 public:
  explicit FilterPanels(const ConvolutionGeometry& geometry);

  [[nodiscard]] int64_t panel_count() const { return geometry_.group_count * panels_per_group_; }
  [[nodiscard]] int64_t panel_width() const { return panel_width_; }
  [[nodiscard]] int64_t get_group_index(int64_t panel) const { return panel / panels_per_group_; }

  /// Returns the index of the panel's first output among all groups' outputs, with each group padded to whole SIMD
  /// vectors.
  [[nodiscard]] int64_t get_first_column(int64_t panel) const {
    return get_group_index(panel) * padded_output_count_ + panel % panels_per_group_ * panel_width_;
  }
  [[nodiscard]] int64_t get_column_count(int64_t panel) const {
    return std::min(panel_width_, padded_output_count_ - panel % panels_per_group_ * panel_width_);
  }

  /// The number of elements in one panel, [kernel frames, kernel bins, inputs, panel width].
  [[nodiscard]] int64_t panel_size() const {
    return geometry_.kernel_frames * geometry_.kernel_bins * geometry_.inputs_per_group * panel_width_;
  }
  void pack(const FilterView& filter, int64_t panel, float* packed) const;
  void unpack(const float* packed, int64_t panel, const FilterView& filter) const;

 private:
  template <class Visitor>
  void for_each_tap(const FilterView& filter, int64_t panel, const Visitor& visit) const;

  ConvolutionGeometry geometry_;
  int64_t padded_output_count_, panel_width_, panels_per_group_;
};

/// Splits [0, item_count) among the workers, calls `work` on each range with its own zeroed buffer of `buffer_size`
/// floats, and returns the elementwise sum of the buffers.
ScratchBuffer parallel_sum(int64_t item_count, int64_t buffer_size,
                           const std::function<void(const WorkRange&, float* sums)>& work);

}  // namespace sed::cpu
