#include "ops/cpu/gemm.h"
#include "ops/cpu/row_convolution.h"
#include "ops/cpu/winograd_axis.h"

// Terms: a strip is one row of Winograd tiles, and a block is enough strips to amortise loading the transformed filters
// into the cache. A block is transformed along time as it is read. Each time point is then transformed along frequency,
// multiplied by the filters, and transformed back.
namespace sed::cpu {
namespace {

/// Added to strides that may be powers of two, so that the interpolation points do not map to the same cache sets.
constexpr int64_t kCachePadding = kMaxLaneCount;

/// Measured speed is about constant from 24 to 96 tiles.
constexpr int64_t kTilesPerBlock = 24;

struct Tiling {
  explicit Tiling(const ConvolutionGeometry& convolution_geometry)
      : geometry(convolution_geometry),
        time(WinogradAxis::select_variant(geometry.kernel_frames, geometry.frame_count, geometry.is_bf16)),
        frequency(WinogradAxis::select_variant(geometry.kernel_bins, geometry.bin_count, geometry.is_bf16)),
        panels(geometry),
        tiles_per_strip(ceil_div(geometry.bin_count, frequency.output_count)),
        strips_per_clip(ceil_div(geometry.frame_count, time.output_count)),
        strips_per_block(ceil_div(kTilesPerBlock, tiles_per_strip)) {}

  [[nodiscard]] int64_t strip_count() const { return geometry.clip_count * strips_per_clip; }
  [[nodiscard]] int64_t get_clip_index(int64_t strip) const { return strip / strips_per_clip; }
  [[nodiscard]] int64_t get_first_frame(int64_t strip) const { return strip % strips_per_clip * time.output_count; }
  [[nodiscard]] int64_t padded_bin_count() const { return tiles_per_strip * frequency.output_count; }

  /// Transformed filters are [panels, time points, frequency points, inputs, panel width].
  [[nodiscard]] int64_t matrix_size() const { return geometry.inputs_per_group * panels.panel_width(); }
  [[nodiscard]] int64_t filter_size() const { return get_matrix_offset(panels.panel_count(), 0, 0); }
  [[nodiscard]] int64_t get_matrix_offset(int64_t panel, int64_t time_point, int64_t frequency_point) const {
    return ((panel * time.point_count + time_point) * frequency.point_count + frequency_point) * matrix_size();
  }

  const ConvolutionGeometry& geometry;
  const WinogradAxis &time, &frequency;
  FilterPanels panels;
  int64_t tiles_per_strip, strips_per_clip, strips_per_block;
};

/// One time point of a block, transformed along both axes: [frequency points, tiles, channels].
struct TransformedTiles {
  TransformedTiles(const Tiling& tiling, int64_t total_channel_count)
      : channel_count(total_channel_count),
        strides{tiling.strips_per_block * tiling.tiles_per_strip * channel_count + kCachePadding, channel_count,
                tiling.tiles_per_strip * channel_count},
        values(tiling.frequency.point_count * strides.point) {}

  [[nodiscard]] float* get_point_data(int64_t point) const { return values + point * strides.point; }

  int64_t channel_count;
  TransformBatch::Strides strides;
  ScratchBuffer values;
};

/// A block that is transformed along time only: [time points, strips, row elements].
class StripBlock {
 public:
  StripBlock(const Tiling& tiling, int64_t max_row_size)
      : tiling_(&tiling),
        pitch_(max_row_size),
        point_stride_(tiling.strips_per_block * pitch_ + kCachePadding),
        values_(tiling.time.point_count * point_stride_) {}

  void read(SlidingWindow& window, WinogradAxis::Transform transform, int64_t first_strip, int64_t strip_count) {
    strip_count_ = strip_count;
    for (int64_t i = 0; i < strip_count; ++i) {
      const float* rows =
          window.move_to(tiling_->get_clip_index(first_strip + i), tiling_->get_first_frame(first_strip + i));
      transform({rows, {window.pitch()}, values_ + i * pitch_, {point_stride_}, window.pitch()});
    }
  }

  void transform_to_tiles(int64_t point, WinogradAxis::Transform transform, const TransformedTiles& tiles) const {
    transform({values_ + point * point_stride_, get_strides(tiles), tiles.values, tiles.strides, tiles.channel_count,
               tiling_->tiles_per_strip, strip_count_});
  }

  /// Applies the inverse frequency transform to `tiles`, overwriting the inputs of time point `point`.
  void transform_from_tiles(int64_t point, const TransformedTiles& tiles) const {
    tiling_->frequency.transform_output({tiles.values, tiles.strides, values_ + point * point_stride_,
                                         get_strides(tiles), tiles.channel_count, tiling_->tiles_per_strip,
                                         strip_count_});
  }

  void transform_to_rows(int64_t strip, float* rows, int64_t row_size) const {
    tiling_->time.transform_output(
        {values_ + strip * pitch_, {point_stride_}, rows, {row_size + kCachePadding}, row_size});
  }

 private:
  [[nodiscard]] TransformBatch::Strides get_strides(const TransformedTiles& tiles) const {
    return {tiles.channel_count, tiling_->frequency.output_count * tiles.channel_count, pitch_};
  }

  const Tiling* tiling_;
  int64_t pitch_, point_stride_;
  ScratchBuffer values_;
  int64_t strip_count_ = 0;
};

SlidingWindow make_input_window(const Tiling& tiling, const RowSource& input) {
  const ConvolutionGeometry& geometry = tiling.geometry;
  return {
      input,
      {geometry.clip_count, geometry.group_count * geometry.inputs_per_group, geometry.frame_count, geometry.bin_count},
      tiling.time.output_count,
      geometry.kernel_frames / 2,
      geometry.kernel_bins / 2,
      tiling.padded_bin_count() + geometry.kernel_bins - 1};
}

ScratchBuffer transform_filter(const Tiling& tiling, const FilterView& filter) {
  ScratchBuffer transformed(tiling.filter_size());
  const int64_t matrix_size = tiling.matrix_size();
  const int64_t kernel_row_size = tiling.geometry.kernel_bins * matrix_size;
  parallel_for_ranges(tiling.panels.panel_count(), [&](const WorkRange& range) {
    const ScratchBuffer packed(tiling.panels.panel_size());
    const ScratchBuffer time_transformed(tiling.time.point_count * kernel_row_size);
    for (int64_t panel = range.begin; panel < range.end; ++panel) {
      tiling.panels.pack(filter, panel, packed);
      tiling.time.transform_filter({packed, {kernel_row_size}, time_transformed, {kernel_row_size}, kernel_row_size});
      tiling.frequency.transform_filter({time_transformed,
                                         {matrix_size, kernel_row_size},
                                         transformed + tiling.get_matrix_offset(panel, 0, 0),
                                         {matrix_size, tiling.get_matrix_offset(0, 1, 0)},
                                         matrix_size,
                                         tiling.time.point_count});
    }
  });
  return transformed;
}

void inverse_transform_filter_gradient(const Tiling& tiling, const float* transformed, const FilterView& gradient) {
  const int64_t matrix_size = tiling.matrix_size();
  const int64_t kernel_row_size = tiling.geometry.kernel_bins * matrix_size;
  parallel_for_ranges(tiling.panels.panel_count(), [&](const WorkRange& range) {
    const ScratchBuffer packed(tiling.panels.panel_size());
    const ScratchBuffer time_transformed(tiling.time.point_count * kernel_row_size);
    for (int64_t panel = range.begin; panel < range.end; ++panel) {
      tiling.frequency.transform_filter_gradient({transformed + tiling.get_matrix_offset(panel, 0, 0),
                                                  {matrix_size, tiling.get_matrix_offset(0, 1, 0)},
                                                  time_transformed,
                                                  {matrix_size, kernel_row_size},
                                                  matrix_size,
                                                  tiling.time.point_count});
      tiling.time.transform_filter_gradient(
          {time_transformed, {kernel_row_size}, packed, {kernel_row_size}, kernel_row_size});
      tiling.panels.unpack(packed, panel, gradient);
    }
  });
}

void convolve(const ConvolutionGeometry& geometry, const FilterView& filter, const RowSource& input,
              const RowSink& output) {
  const Tiling tiling(geometry);
  const ScratchBuffer matrices = transform_filter(tiling, filter);
  parallel_for_ranges(tiling.strip_count(), [&](const WorkRange& range) {
    SlidingWindow window = make_input_window(tiling, input);
    const TransformedTiles input_tiles(tiling, geometry.group_count * geometry.inputs_per_group);
    const TransformedTiles output_tiles(tiling, geometry.group_count * geometry.outputs_per_group);
    const int64_t row_size = geometry.bin_count * output_tiles.channel_count;
    StripBlock block(tiling, std::max(window.pitch(), tiling.padded_bin_count() * output_tiles.channel_count));
    const ScratchBuffer rows(tiling.time.output_count * (row_size + kCachePadding));
    for (int64_t first_strip = range.begin; first_strip < range.end; first_strip += tiling.strips_per_block) {
      const int64_t strip_count = std::min(tiling.strips_per_block, range.end - first_strip);
      block.read(window, tiling.time.transform_input, first_strip, strip_count);
      for (int64_t time_point = 0; time_point < tiling.time.point_count; ++time_point) {
        block.transform_to_tiles(time_point, tiling.frequency.transform_input, input_tiles);
        for (int64_t frequency_point = 0; frequency_point < tiling.frequency.point_count; ++frequency_point) {
          for (int64_t panel = 0; panel < tiling.panels.panel_count(); ++panel) {
            run_gemm({.row_count = strip_count * tiling.tiles_per_strip,
                      .depth = geometry.inputs_per_group,
                      .column_count = tiling.panels.get_column_count(panel),
                      .left = input_tiles.get_point_data(frequency_point) +
                              tiling.panels.get_group_index(panel) * geometry.inputs_per_group,
                      .left_row_stride = input_tiles.channel_count,
                      .right = matrices + tiling.get_matrix_offset(panel, time_point, frequency_point),
                      .right_stride = tiling.panels.panel_width(),
                      .out = output_tiles.get_point_data(frequency_point) + tiling.panels.get_first_column(panel),
                      .out_stride = output_tiles.channel_count});
          }
        }
        block.transform_from_tiles(time_point, output_tiles);
      }
      for (int64_t strip = first_strip; strip < first_strip + strip_count; ++strip) {
        block.transform_to_rows(strip - first_strip, rows, row_size);
        for (int64_t i = 0;
             i < std::min(tiling.time.output_count, geometry.frame_count - tiling.get_first_frame(strip)); ++i) {
          output(range.worker_index,
                 tiling.get_clip_index(strip) * geometry.frame_count + tiling.get_first_frame(strip) + i,
                 rows + i * (row_size + kCachePadding));
        }
      }
    }
  });
}

/// Gᵀ[Σ (Bᵀ input) ⊙ (A gradient)], where the sum is over all tiles.
void compute_filter_gradient(const ConvolutionGeometry& geometry, const RowSource& input,
                             const RowSource& output_gradient, const FilterView& filter_gradient) {
  const Tiling tiling(geometry);
  const ScratchBuffer transformed =
      parallel_sum(tiling.strip_count(), tiling.filter_size(), [&](const WorkRange& range, float* matrices) {
        const TransformedTiles input_tiles(tiling, geometry.group_count * geometry.inputs_per_group);
        const TransformedTiles output_tiles(tiling, geometry.group_count * geometry.outputs_per_group);
        SlidingWindow inputs = make_input_window(tiling, input);
        SlidingWindow gradients(
            output_gradient,
            {geometry.clip_count, output_tiles.channel_count, geometry.frame_count, geometry.bin_count},
            tiling.time.output_count, 0, 0, tiling.padded_bin_count());
        StripBlock input_block(tiling, inputs.pitch());
        StripBlock gradient_block(tiling, gradients.pitch());
        for (int64_t first_strip = range.begin; first_strip < range.end; first_strip += tiling.strips_per_block) {
          const int64_t strip_count = std::min(tiling.strips_per_block, range.end - first_strip);
          input_block.read(inputs, tiling.time.transform_input, first_strip, strip_count);
          gradient_block.read(gradients, tiling.time.transform_output_gradient, first_strip, strip_count);
          for (int64_t time_point = 0; time_point < tiling.time.point_count; ++time_point) {
            input_block.transform_to_tiles(time_point, tiling.frequency.transform_input, input_tiles);
            gradient_block.transform_to_tiles(time_point, tiling.frequency.transform_output_gradient, output_tiles);
            for (int64_t frequency_point = 0; frequency_point < tiling.frequency.point_count; ++frequency_point) {
              for (int64_t panel = 0; panel < tiling.panels.panel_count(); ++panel) {
                run_gemm({.row_count = geometry.inputs_per_group,
                          .depth = strip_count * tiling.tiles_per_strip,
                          .column_count = tiling.panels.get_column_count(panel),
                          .left = input_tiles.get_point_data(frequency_point) +
                                  tiling.panels.get_group_index(panel) * geometry.inputs_per_group,
                          .left_row_stride = 1,
                          .left_depth_stride = input_tiles.channel_count,
                          .right = output_tiles.get_point_data(frequency_point) + tiling.panels.get_first_column(panel),
                          .right_stride = output_tiles.channel_count,
                          .out = matrices + tiling.get_matrix_offset(panel, time_point, frequency_point),
                          .out_stride = tiling.panels.panel_width(),
                          .accumulates = true});
              }
            }
          }
        }
      });
  inverse_transform_filter_gradient(tiling, transformed, filter_gradient);
}

}  // namespace

ConvolutionAlgorithm get_winograd_algorithm() { return {convolve, compute_filter_gradient}; }

}  // namespace sed::cpu
