#include "ops/cpu/row_convolution.h"

// SIMD lanes run along the channels. Eight frames are processed at once, to hide the latency of the multiply-add.
namespace sed::cpu {
namespace {

constexpr int64_t kFramesPerStep = 8;

ActivationShape get_shape(const ConvolutionGeometry& geometry) {
  return {geometry.clip_count, geometry.group_count, geometry.frame_count, geometry.bin_count};
}

// The pitch is an odd number of bins, so that rows do not map to the same cache sets.
SlidingWindow make_window(const ConvolutionGeometry& geometry, const RowSource& input) {
  return {input,
          get_shape(geometry),
          kFramesPerStep,
          geometry.kernel_frames / 2,
          geometry.kernel_bins / 2,
          (geometry.bin_count + geometry.kernel_bins - 1) | 1};
}

/// Calls `visit(filter element, its index in [kernel frames, kernel bins, channels])`.
template <class Visitor>
void for_each_tap(const ConvolutionGeometry& geometry, const FilterView& filter, const Visitor& visit) {
  for (int64_t tap = 0; tap < geometry.kernel_frames * geometry.kernel_bins; ++tap) {
    const int64_t offset =
        tap / geometry.kernel_bins * filter.frame_stride + tap % geometry.kernel_bins * filter.bin_stride;
    for (int64_t channel = 0; channel < geometry.group_count; ++channel)
      visit(filter.data[offset + channel * filter.group_stride], tap * geometry.group_count + channel);
  }
}

void filter_rows(const ConvolutionGeometry& geometry, const float* taps, const float* in, int64_t pitch, float* out) {
  run_vectorised([=]<int kLaneCount>(SimdLanes<kLaneCount>) {
    using Simd = SimdLanes<kLaneCount>;
    for (int64_t bin = 0; bin < geometry.bin_count; ++bin) {
      for (int64_t channel = 0; channel < geometry.group_count; channel += kLaneCount) {
        // NOLINTNEXTLINE(*-c-arrays): a template would drop the vector's attribute
        typename Simd::Vector sums[kFramesPerStep] = {};
        for (int64_t kernel_frame = 0; kernel_frame < geometry.kernel_frames; ++kernel_frame) {
          for (int64_t kernel_bin = 0; kernel_bin < geometry.kernel_bins; ++kernel_bin) {
            const auto tap =
                Simd::load(taps + (kernel_frame * geometry.kernel_bins + kernel_bin) * geometry.group_count + channel);
            const float* source = in + kernel_frame * pitch + (bin + kernel_bin) * geometry.group_count + channel;
#pragma GCC unroll 8
            for (int64_t i = 0; i < kFramesPerStep; ++i) sums[i] += tap * Simd::load(source + i * pitch);
          }
        }
#pragma GCC unroll 8
        for (int64_t i = 0; i < kFramesPerStep; ++i)
          Simd::store(out + i * pitch + bin * geometry.group_count + channel, sums[i]);
      }
    }
  });
}

void correlate_rows(const ConvolutionGeometry& geometry, const float* in, const float* gradients, int64_t pitch,
                    float* taps) {
  run_vectorised([=]<int kLaneCount>(SimdLanes<kLaneCount>) {
    using Simd = SimdLanes<kLaneCount>;
    for (int64_t bin = 0; bin < geometry.bin_count; ++bin) {
      for (int64_t channel = 0; channel < geometry.group_count; channel += kLaneCount) {
        typename Simd::Vector dy_column[kFramesPerStep];  // NOLINT(*-c-arrays)
#pragma GCC unroll 8
        for (int64_t i = 0; i < kFramesPerStep; ++i)
          dy_column[i] = Simd::load(gradients + i * pitch + bin * geometry.group_count + channel);
        for (int64_t kernel_frame = 0; kernel_frame < geometry.kernel_frames; ++kernel_frame) {
          for (int64_t kernel_bin = 0; kernel_bin < geometry.kernel_bins; ++kernel_bin) {
            const float* source = in + kernel_frame * pitch + (bin + kernel_bin) * geometry.group_count + channel;
            typename Simd::Vector sum = {};
#pragma GCC unroll 8
            for (int64_t i = 0; i < kFramesPerStep; ++i) sum += dy_column[i] * Simd::load(source + i * pitch);
            float* tap = taps + (kernel_frame * geometry.kernel_bins + kernel_bin) * geometry.group_count + channel;
            Simd::store(tap, Simd::load(tap) + sum);
          }
        }
      }
    }
  });
}

void convolve(const ConvolutionGeometry& geometry, const FilterView& filter, const RowSource& input,
              const RowSink& output) {
  const ScratchBuffer taps(geometry.kernel_frames * geometry.kernel_bins * geometry.group_count);
  for_each_tap(geometry, filter, [&](float tap, int64_t packed_index) { taps[packed_index] = tap; });
  const int64_t steps_per_clip = ceil_div(geometry.frame_count, kFramesPerStep);
  parallel_for_ranges(geometry.clip_count * steps_per_clip, [&](const WorkRange& range) {
    SlidingWindow window = make_window(geometry, input);
    const ScratchBuffer out(kFramesPerStep * window.pitch());
    for (int64_t index = range.begin; index < range.end; ++index) {
      const int64_t frame = index % steps_per_clip * kFramesPerStep;
      filter_rows(geometry, taps, window.move_to(index / steps_per_clip, frame), window.pitch(), out);
      for (int64_t i = 0; i < std::min(kFramesPerStep, geometry.frame_count - frame); ++i) {
        output(range.worker_index, index / steps_per_clip * geometry.frame_count + frame + i, out + i * window.pitch());
      }
    }
  });
}

void compute_filter_gradient(const ConvolutionGeometry& geometry, const RowSource& input,
                             const RowSource& output_gradient, const FilterView& filter_gradient) {
  const int64_t steps_per_clip = ceil_div(geometry.frame_count, kFramesPerStep);
  const ScratchBuffer taps = parallel_sum(
      geometry.clip_count * steps_per_clip, geometry.kernel_frames * geometry.kernel_bins * geometry.group_count,
      [&](const WorkRange& range, float* sums) {
        SlidingWindow inputs = make_window(geometry, input);
        SlidingWindow gradients(output_gradient, get_shape(geometry), kFramesPerStep, 0, 0,
                                inputs.pitch() / geometry.group_count);
        for (int64_t index = range.begin; index < range.end; ++index) {
          const int64_t frame = index % steps_per_clip * kFramesPerStep;
          correlate_rows(geometry, inputs.move_to(index / steps_per_clip, frame),
                         gradients.move_to(index / steps_per_clip, frame), inputs.pitch(), sums);
        }
      });
  for_each_tap(geometry, filter_gradient, [&](float& tap, int64_t packed_index) { tap = taps[packed_index]; });
}

}  // namespace

ConvolutionAlgorithm get_depthwise_algorithm() { return {convolve, compute_filter_gradient}; }

}  // namespace sed::cpu
