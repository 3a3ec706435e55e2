#include "ops/cpu/gemm.h"
#include "ops/cpu/row_convolution.h"

// The inputs under one kernel row are contiguous in a channels-last window, so the window itself is the GEMM's left
// matrix, with no im2col copy. Its rows are treated as one sequence of pixels, and outputs for the padding between rows
// are discarded.
namespace sed::cpu {
namespace {

struct DirectPlan {
  explicit DirectPlan(const ConvolutionGeometry& convolution_geometry)
      : geometry(convolution_geometry),
        panels(geometry),
        pitch_bins(geometry.bin_count + geometry.kernel_bins - 1),
        frames_per_step(std::min(ceil_div(96, geometry.bin_count), geometry.frame_count)),
        steps_per_clip(ceil_div(geometry.frame_count, frames_per_step)),
        padded_output_count(round_up(geometry.outputs_per_group, kMaxLaneCount)) {}

  [[nodiscard]] SlidingWindow make_window(const RowSource& input) const {
    return {input,
            {geometry.clip_count, geometry.inputs_per_group, geometry.frame_count, geometry.bin_count},
            frames_per_step,
            geometry.kernel_frames / 2,
            geometry.kernel_bins / 2,
            pitch_bins};
  }

  [[nodiscard]] int64_t get_pixel_count(int64_t frame_count) const {
    return frame_count * pitch_bins - (geometry.kernel_bins - 1);
  }

  /// Calls `visit(clip, first frame, frame count)` for each step in `range`.
  template <class Visitor>
  void for_each_step(const WorkRange& range, const Visitor& visit) const {
    for (int64_t index = range.begin; index < range.end; ++index) {
      const int64_t frame = index % steps_per_clip * frames_per_step;
      visit(index / steps_per_clip, frame, std::min(frames_per_step, geometry.frame_count - frame));
    }
  }

  const ConvolutionGeometry& geometry;
  FilterPanels panels;
  int64_t pitch_bins, frames_per_step, steps_per_clip, padded_output_count;
};

void copy_pixels(const float* source, int64_t source_stride, float* destination, int64_t destination_stride,
                 const ConvolutionGeometry& geometry) {
  for (int64_t bin = 0; bin < geometry.bin_count; ++bin)
    std::copy_n(source + bin * source_stride, geometry.outputs_per_group, destination + bin * destination_stride);
}

void convolve(const ConvolutionGeometry& geometry, const FilterView& filter, const RowSource& input,
              const RowSink& output) {
  const DirectPlan plan(geometry);
  const FilterPanels& panels = plan.panels;
  const ScratchBuffer packed_filter(panels.panel_count() * panels.panel_size());
  parallel_for_ranges(panels.panel_count(), [&](const WorkRange& range) {
    for (int64_t panel = range.begin; panel < range.end; ++panel)
      panels.pack(filter, panel, packed_filter + panel * panels.panel_size());
  });
  parallel_for_ranges(geometry.clip_count * plan.steps_per_clip, [&](const WorkRange& range) {
    SlidingWindow window = plan.make_window(input);
    const ScratchBuffer out(plan.frames_per_step * plan.pitch_bins * plan.padded_output_count);
    const ScratchBuffer unpadded(geometry.bin_count * geometry.outputs_per_group);
    plan.for_each_step(range, [&](int64_t clip, int64_t frame, int64_t frame_count) {
      const float* rows = window.move_to(clip, frame);
      for (int64_t panel = 0; panel < panels.panel_count(); ++panel) {
        run_gemm({.row_count = plan.get_pixel_count(frame_count),
                  .depth = geometry.kernel_bins * geometry.inputs_per_group,
                  .column_count = panels.get_column_count(panel),
                  .left = rows,
                  .left_row_stride = geometry.inputs_per_group,
                  .right = packed_filter + panel * panels.panel_size(),
                  .right_stride = panels.panel_width(),
                  .out = out + panels.get_first_column(panel),
                  .out_stride = plan.padded_output_count,
                  .segment_count = geometry.kernel_frames,
                  .left_segment_stride = window.pitch()});
      }
      for (int64_t i = 0; i < frame_count; ++i) {
        const float* row = out + i * plan.pitch_bins * plan.padded_output_count;
        const bool is_padded = plan.padded_output_count > geometry.outputs_per_group;
        if (is_padded) copy_pixels(row, plan.padded_output_count, unpadded, geometry.outputs_per_group, geometry);
        output(range.worker_index, clip * geometry.frame_count + frame + i, is_padded ? unpadded : row);
      }
    });
  });
}

void compute_filter_gradient(const ConvolutionGeometry& geometry, const RowSource& input,
                             const RowSource& output_gradient, const FilterView& filter_gradient) {
  const DirectPlan plan(geometry);
  const FilterPanels& panels = plan.panels;
  const int64_t taps_per_row = geometry.kernel_bins * geometry.inputs_per_group;
  const ScratchBuffer packed_gradient = parallel_sum(
      geometry.clip_count * plan.steps_per_clip, panels.panel_count() * panels.panel_size(),
      [&](const WorkRange& range, float* sums) {
        SlidingWindow window = plan.make_window(input);
        const ScratchBuffer gradients(plan.frames_per_step * plan.pitch_bins * plan.padded_output_count);
        const ScratchBuffer unpadded(geometry.bin_count * geometry.outputs_per_group);
        plan.for_each_step(range, [&](int64_t clip, int64_t frame, int64_t frame_count) {
          const float* rows = window.move_to(clip, frame);
          for (int64_t i = 0; i < frame_count; ++i) {
            float* row = gradients + i * plan.pitch_bins * plan.padded_output_count;
            const bool is_padded = plan.padded_output_count > geometry.outputs_per_group;
            output_gradient(clip * geometry.frame_count + frame + i, is_padded ? unpadded : row);
            if (is_padded) copy_pixels(unpadded, geometry.outputs_per_group, row, plan.padded_output_count, geometry);
          }
          for (int64_t panel = 0; panel < panels.panel_count(); ++panel) {
            for (int64_t kernel_frame = 0; kernel_frame < geometry.kernel_frames; ++kernel_frame) {
              run_gemm({.row_count = taps_per_row,
                        .depth = plan.get_pixel_count(frame_count),
                        .column_count = panels.get_column_count(panel),
                        .left = rows + kernel_frame * window.pitch(),
                        .left_row_stride = 1,
                        .left_depth_stride = geometry.inputs_per_group,
                        .right = gradients + panels.get_first_column(panel),
                        .right_stride = plan.padded_output_count,
                        .out = sums + panel * panels.panel_size() + kernel_frame * taps_per_row * panels.panel_width(),
                        .out_stride = panels.panel_width(),
                        .accumulates = true});
            }
          }
        });
      });
  parallel_for_ranges(panels.panel_count(), [&](const WorkRange& range) {
    for (int64_t panel = range.begin; panel < range.end; ++panel)
      panels.unpack(packed_gradient + panel * panels.panel_size(), panel, filter_gradient);
  });
}

}  // namespace

ConvolutionAlgorithm get_direct_algorithm() { return {convolve, compute_filter_gradient}; }

}  // namespace sed::cpu
