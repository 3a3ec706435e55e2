#pragma once

#include <cstdint>

namespace sed::cpu {

/// A batch of 1-D transforms: one for each of the `length` elements of each item of each group.
struct TransformBatch {
  struct Strides {
    int64_t point, item = 0, group = 0;
  };

  const float* in;
  Strides in_strides;
  float* out;
  Strides out_strides;
  int64_t length;  // a multiple of kMaxLaneCount
  int64_t item_count = 1;
  int64_t group_count = 1;
};

/// Winograd's minimal filtering along one axis (Lavin and Gray, 2016): `output_count` outputs of a filter with
/// `tap_count` taps take only `point_count` multiplications, as Aᵀ[(G filter) ⊙ (Bᵀ input)].
struct WinogradAxis {
  using Transform = void (*)(const TransformBatch&);

  int64_t output_count, tap_count, point_count;
  Transform transform_input;            // Bᵀ
  Transform transform_filter;           // G
  Transform transform_output;           // Aᵀ
  Transform transform_output_gradient;  // A
  Transform transform_filter_gradient;  // Gᵀ

  static bool is_supported(int64_t kernel_size) { return kernel_size == 3 || kernel_size == 5 || kernel_size == 7; }

  /// Selects the tile size for an axis of `axis_size` elements. Over two axes, the rounding error is below 1e-5 of the
  /// largest output, or 1e-4 if `is_bf16`.
  static const WinogradAxis& select_variant(int64_t kernel_size, int64_t axis_size, bool is_bf16);
};

}  // namespace sed::cpu
