#include "ops/cpu/dropout_pool_rows.h"

namespace sed::cpu {
namespace {

/// Calls `visit(index in a pooled row, index of the window's first bin in an input row)`. A channel count below the
/// SIMD width must be a compile-time constant for the loop to be fast.
template <class Visitor>
void for_each_window(const ActivationShape& pooled_shape, int64_t window_bins, const Visitor& visit) {
  const auto run_loop = [=, bin_count = pooled_shape.bin_count](auto channel_count) {
    run_vectorised([=] {
      for (int64_t bin = 0; bin < bin_count; ++bin) {
#pragma omp simd
        for (int64_t c = 0; c < int64_t{channel_count}; ++c)
          visit(bin * channel_count + c, bin * window_bins * channel_count + c);
      }
    });
  };
  if (pooled_shape.channel_count == 4) return run_loop(std::integral_constant<int64_t, 4>());
  if (pooled_shape.channel_count == 8) return run_loop(std::integral_constant<int64_t, 8>());
  if (pooled_shape.channel_count == 16) return run_loop(std::integral_constant<int64_t, 16>());
  run_loop(pooled_shape.channel_count);
}

}  // namespace

TiledDropoutPool::TiledDropoutPool(const ActivationShape& shape, const DropoutPoolOptions& pool_options)
    : input_shape_(shape),
      output_shape_(pool_options.get_output_shape(shape)),
      options_(pool_options),
      tile_frames_(round_up(ceil_div(std::max<int64_t>(2048, 48 * shape.channel_count), shape.row_size()),
                            pool_options.window_frames)),
      scale_(pool_options.get_scale()) {
  TORCH_INTERNAL_ASSERT(pool_options.window_bins >= 2);
}

void TiledDropoutPool::for_each_tile(const WorkRange& range, const std::function<void(const Tile&)>& visit) const {
  for (int64_t index = range.begin; index < range.end; ++index) {
    const int64_t clip = index / tiles_per_clip();
    const int64_t frame = index % tiles_per_clip() * tile_frames_;
    const int64_t frame_count = std::min(tile_frames_, input_shape_.frame_count - frame);
    visit({clip, frame, frame_count, (clip * input_shape_.frame_count + frame) * input_shape_.row_size(),
           frame_count * input_shape_.row_size()});
  }
}

void TiledDropoutPool::apply_dropout(const Tile& tile, float* values) const {
  if (options_.dropout.rate == 0) return;
  run_vectorised([=, key = options_.dropout.rng.get_clip_key(tile.clip_index),
                  threshold = options_.dropout.get_keep_threshold(),
                  first_index = static_cast<uint32_t>(tile.first_frame * input_shape_.row_size()),
                  value_count = static_cast<int32_t>(tile.value_count)] {
#pragma omp simd
    for (int32_t i = 0; i < value_count; ++i)
      values[i] *= key.generate_bits(first_index + i) >= threshold ? 1.0F : 0.0F;
  });
}

int64_t TiledDropoutPool::get_output_offset(const Tile& tile, int64_t window_index) const {
  return (tile.clip_index * output_shape_.frame_count + tile.first_frame / options_.window_frames + window_index) *
         output_shape_.row_size();
}

void TiledDropoutPool::forward(const Tile& tile, float* values, const at::Tensor& output) const {
  apply_dropout(tile, values);
  const int64_t row_size = input_shape_.row_size();
  for (int64_t window_index = 0; window_index < tile.frame_count / options_.window_frames; ++window_index) {
    float* row = values + window_index * options_.window_frames * row_size;
    for (int64_t frame = 1; frame < options_.window_frames; ++frame) {
      simd_for(row_size, [=](int64_t i) { row[i] += row[frame * row_size + i]; });
    }
    for (int64_t bin = 2; bin < options_.window_bins; ++bin) {
      for_each_window(
          output_shape_, options_.window_bins,
          [=, bin_offset = bin * input_shape_.channel_count](int64_t, int64_t i) { row[i] += row[i + bin_offset]; });
    }
    with_typed_data(output, [&](auto* data) {
      for_each_window(output_shape_, options_.window_bins,
                      [row, out = data + get_output_offset(tile, window_index), bin_stride = input_shape_.channel_count,
                       scale = scale_](int64_t pooled_index, int64_t i) {
                        out[pooled_index] = (row[i] + row[i + bin_stride]) * scale;
                      });
    });
  }
}

void TiledDropoutPool::backward(const Tile& tile, const at::Tensor& output_gradient, float* values) const {
  const int64_t row_size = input_shape_.row_size();
  if (tile.frame_count % options_.window_frames != 0 || input_shape_.bin_count % options_.window_bins != 0)
    std::fill_n(values, tile.value_count, 0.0F);
  for (int64_t window_index = 0; window_index < tile.frame_count / options_.window_frames; ++window_index) {
    float* row = values + window_index * options_.window_frames * row_size;
    with_typed_data(output_gradient, [&](const auto* data) {
      for_each_window(output_shape_, options_.window_bins,
                      [row, in = data + get_output_offset(tile, window_index), bin_stride = input_shape_.channel_count,
                       scale = scale_](int64_t pooled_index, int64_t i) {
                        row[i] = row[i + bin_stride] = static_cast<float>(in[pooled_index]) * scale;
                      });
    });
    for (int64_t bin = 2; bin < options_.window_bins; ++bin) {
      for_each_window(
          output_shape_, options_.window_bins,
          [=, bin_offset = bin * input_shape_.channel_count](int64_t, int64_t i) { row[i + bin_offset] = row[i]; });
    }
    for (int64_t frame = 1; frame < options_.window_frames; ++frame) std::copy_n(row, row_size, row + frame * row_size);
  }
  apply_dropout(tile, values);
}

}  // namespace sed::cpu
