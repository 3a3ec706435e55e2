#pragma once

#include "ops/cpu/rows.h"
#include "ops/dropout.h"

namespace sed::cpu {

/// Consecutive rows of one clip, few enough to fit in the L1 cache.
struct Tile {
  int64_t clip_index, first_frame, frame_count;
  int64_t offset, value_count;  // in elements; `offset` is from the start of the tensor
};

/// Dropout and average pooling as the epilogue of a fused operator, applied tile by tile.
class TiledDropoutPool {
 public:
  TiledDropoutPool(const ActivationShape& shape, const DropoutPoolOptions& pool_options);

  [[nodiscard]] const ActivationShape& input_shape() const { return input_shape_; }
  [[nodiscard]] const ActivationShape& output_shape() const { return output_shape_; }

  [[nodiscard]] int64_t tiles_per_clip() const { return ceil_div(input_shape_.frame_count, tile_frames_); }
  [[nodiscard]] int64_t tile_count() const { return input_shape_.clip_count * tiles_per_clip(); }
  [[nodiscard]] int64_t tile_size() const { return tile_frames_ * input_shape_.row_size(); }
  void for_each_tile(const WorkRange& range, const std::function<void(const Tile&)>& visit) const;

  /// Writes the tile's part of `output`. Overwrites `values`, which holds the tile's input.
  void forward(const Tile& tile, float* values, const at::Tensor& output) const;

  /// Fills `values` with the gradient of the tile's input.
  void backward(const Tile& tile, const at::Tensor& output_gradient, float* values) const;

 private:
  void apply_dropout(const Tile& tile, float* values) const;
  [[nodiscard]] int64_t get_output_offset(const Tile& tile, int64_t window_index) const;

  ActivationShape input_shape_, output_shape_;
  DropoutPoolOptions options_;
  int64_t tile_frames_;
  float scale_;
};

}  // namespace sed::cpu
