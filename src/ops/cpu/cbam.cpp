#include <ATen/TensorOperators.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>

#include "ops/cbam_passes.h"
#include "ops/cpu/dropout_pool_rows.h"

namespace sed::cpu {
namespace {

constexpr auto kMaximum = [](auto a, auto b) { return a > b ? a : b; };

/// Returns 1 in the lanes where `a` equals `b`, and 0 elsewhere.
template <class Vector>
Vector make_equality_mask(Vector a, Vector b) {
  return a == b ? Vector{} + 1 : Vector{};
}

/// Iterates over a tensor's tiles in parallel. Each clip is assigned to one worker, so per-clip sums need no
/// synchronisation.
class TileIterator {
 public:
  TileIterator(const at::Tensor& x, const DropoutPoolOptions& pool_options)
      : pool(ActivationShape::from_tensor(x), pool_options), shape(pool.input_shape()) {}

  /// Calls `visit(tile, tile's values as floats, scratch buffer of one tile)`.
  void for_each_tile(const at::Tensor& x, const std::function<void(const Tile&, float*, float*)>& visit) const {
    parallel_for_ranges(shape.clip_count, [&](const WorkRange& clip_range) {
      const ScratchBuffer values(pool.tile_size());
      const ScratchBuffer scratch(pool.tile_size());
      pool.for_each_tile(
          {clip_range.worker_index, clip_range.begin * pool.tiles_per_clip(), clip_range.end * pool.tiles_per_clip()},
          [&](const Tile& tile) {
            read_values(x, tile.offset, tile.value_count, values);
            visit(tile, values, scratch);
          });
    });
  }

  /// Calls `visit(lanes, pixel's index in the tensor, offset of its first channel in the tile)`.
  template <class Visitor>
  void for_each_pixel(const Tile& tile, const Visitor& visit) const {
    run_vectorised([=, channel_count = shape.channel_count](auto lanes) {
      for (int64_t i = 0, pixel = tile.offset / channel_count; i < tile.value_count; i += channel_count, ++pixel)
        visit(lanes, pixel, i);
    });
  }

  [[nodiscard]] float* get_clip_data(const at::Tensor& per_channel, const Tile& tile) const {
    return get_float_data(per_channel) + tile.clip_index * shape.channel_count;
  }

  TiledDropoutPool pool;
  ActivationShape shape;
};

class CpuCbamPasses : public CbamPasses {
 public:
  [[nodiscard]] at::Tensor pool_over_pixels() const override;
  [[nodiscard]] at::Tensor pool_over_channels() const override;
  [[nodiscard]] at::Tensor apply_weights() const override;
  Tensors apply_weights_backward() override;
  at::Tensor pool_over_channels_backward(const at::Tensor& dpooled) override;
  [[nodiscard]] at::Tensor compute_input_gradient(const at::Tensor& mean_gradient,
                                                  const at::Tensor& max_gradient) const override;
};

at::Tensor CpuCbamPasses::pool_over_pixels() const {
  const TileIterator tiles(x, pool_options);
  const int64_t period = get_channel_period(tiles.shape.channel_count);
  const at::Tensor sums =
      at::zeros({tiles.shape.clip_count, period / tiles.shape.channel_count, tiles.shape.channel_count}, at::kFloat);
  const at::Tensor maxima = sums - HUGE_VALF;
  tiles.for_each_tile(x, [&](const Tile& tile, const float* values, float*) {
    simd_for(tile.value_count, period,
             [=, sum = get_float_data(sums) + tile.clip_index * period,
              maximum = get_float_data(maxima) + tile.clip_index * period](int64_t i, int64_t period_index) {
               sum[period_index] += values[i];
               maximum[period_index] = kMaximum(values[i], maximum[period_index]);
             });
  });
  return at::stack({sums.sum(1) / (tiles.shape.frame_count * tiles.shape.bin_count), maxima.amax(1)});
}

at::Tensor CpuCbamPasses::pool_over_channels() const {
  const TileIterator tiles(x, pool_options);
  at::Tensor pooled =
      ActivationShape{tiles.shape.clip_count, 2, tiles.shape.frame_count, tiles.shape.bin_count}.allocate_tensor(
          at::kFloat);
  tiles.for_each_tile(x, [&](const Tile& tile, const float* values, float*) {
    tiles.for_each_pixel(
        tile, [=, channel_count = tiles.shape.channel_count, weight = tiles.get_clip_data(channel_weights, tile),
               descriptor = get_float_data(pooled)]<int kLaneCount>(SimdLanes<kLaneCount>, int64_t pixel, int64_t i) {
          using Simd = SimdLanes<kLaneCount>;
          auto sum = Simd::load(values + i) * Simd::load(weight);
          auto maximum = sum;
          for (int64_t c = kLaneCount; c < channel_count; c += kLaneCount) {
            const auto weighted = Simd::load(values + i + c) * Simd::load(weight + c);
            sum += weighted;
            maximum = kMaximum(weighted, maximum);
          }
          descriptor[2 * pixel] = Simd::reduce(sum, std::plus()) / static_cast<float>(channel_count);
          descriptor[2 * pixel + 1] = Simd::reduce(maximum, kMaximum);
        });
  });
  return pooled;
}

at::Tensor CpuCbamPasses::apply_weights() const {
  const TileIterator tiles(x, pool_options);
  at::Tensor y = tiles.pool.output_shape().allocate_tensor(x.options());
  tiles.for_each_tile(x, [&](const Tile& tile, float* values, float*) {
    tiles.for_each_pixel(
        tile, [=, channel_count = tiles.shape.channel_count, weight = tiles.get_clip_data(channel_weights, tile),
               pixel_weights = get_float_data(spatial_weights)]<int kLaneCount>(SimdLanes<kLaneCount>, int64_t pixel,
                                                                                int64_t i) {
          using Simd = SimdLanes<kLaneCount>;
          for (int64_t c = 0; c < channel_count; c += kLaneCount)
            Simd::store(values + i + c, Simd::load(values + i + c) * Simd::load(weight + c) * pixel_weights[pixel]);
        });
    tiles.pool.forward(tile, values, y);
  });
  return y;
}

Tensors CpuCbamPasses::apply_weights_backward() {
  const TileIterator tiles(x, pool_options);
  const at::Tensor dchannel_weights = at::zeros({tiles.shape.clip_count, tiles.shape.channel_count}, at::kFloat);
  const at::Tensor dspatial_weights = at::empty(spatial_weights.sizes(), at::kFloat);
  tie_counts = at::zeros(dchannel_weights.sizes(), at::kFloat);
  tiles.for_each_tile(x, [&](const Tile& tile, const float* values, float* gradients) {
    tiles.pool.backward(tile, dy, gradients);
    tiles.for_each_pixel(
        tile,
        [=, channel_count = tiles.shape.channel_count, weight = tiles.get_clip_data(channel_weights, tile),
         dweight = tiles.get_clip_data(dchannel_weights, tile), maximum = tiles.get_clip_data(channel_maxima, tile),
         tie_count = tiles.get_clip_data(tie_counts, tile), pixel_weights = get_float_data(spatial_weights),
         dpixel_weights = get_float_data(dspatial_weights)]<int kLaneCount>(SimdLanes<kLaneCount>, int64_t pixel,
                                                                            int64_t i) {
          using Simd = SimdLanes<kLaneCount>;
          typename Simd::Vector sum = {};
          for (int64_t c = 0; c < channel_count; c += kLaneCount) {
            const auto value = Simd::load(values + i + c);
            const auto product = value * Simd::load(gradients + i + c);
            sum += product * Simd::load(weight + c);
            Simd::store(dweight + c, Simd::load(dweight + c) + product * pixel_weights[pixel]);
            Simd::store(tie_count + c, Simd::load(tie_count + c) + make_equality_mask(value, Simd::load(maximum + c)));
          }
          dpixel_weights[pixel] = Simd::reduce(sum, std::plus());
        });
  });
  return {dchannel_weights, dspatial_weights};
}

at::Tensor CpuCbamPasses::pool_over_channels_backward(const at::Tensor& dpooled) {
  const TileIterator tiles(x, pool_options);
  at::Tensor dweights = at::zeros({tiles.shape.clip_count, tiles.shape.channel_count}, at::kFloat);
  tiles.for_each_tile(x, [&](const Tile& tile, const float* values, float*) {
    tiles.for_each_pixel(
        tile,
        [=, channel_count = tiles.shape.channel_count, weight = tiles.get_clip_data(channel_weights, tile),
         dweight = tiles.get_clip_data(dweights, tile), descriptor = get_float_data(spatial_descriptor),
         ddescriptor = get_float_data(dpooled), pixel_gradients = get_float_data(spatial_gradients)]<int kLaneCount>(
            SimdLanes<kLaneCount>, int64_t pixel, int64_t i) {
          using Simd = SimdLanes<kLaneCount>;
          const auto get_max_mask = [&, maximum = typename Simd::Vector{} + descriptor[2 * pixel + 1]](int64_t c) {
            return make_equality_mask(Simd::load(values + i + c) * Simd::load(weight + c), maximum);
          };
          typename Simd::Vector max_counts = {};
          for (int64_t c = 0; c < channel_count; c += kLaneCount) max_counts += get_max_mask(c);
          const float dmean = pixel_gradients[2 * pixel] = ddescriptor[2 * pixel] / static_cast<float>(channel_count);
          const float dmax = pixel_gradients[2 * pixel + 1] =
              ddescriptor[2 * pixel + 1] / Simd::reduce(max_counts, std::plus());
          for (int64_t c = 0; c < channel_count; c += kLaneCount) {
            Simd::store(dweight + c,
                        Simd::load(dweight + c) + (dmean + dmax * get_max_mask(c)) * Simd::load(values + i + c));
          }
        });
  });
  return dweights;
}

at::Tensor CpuCbamPasses::compute_input_gradient(const at::Tensor& mean_gradient,
                                                 const at::Tensor& max_gradient) const {
  const TileIterator tiles(x, pool_options);
  at::Tensor dx = tiles.shape.allocate_tensor(x.options());
  tiles.for_each_tile(x, [&](const Tile& tile, const float* values, float* gradients) {
    tiles.pool.backward(tile, dy, gradients);
    tiles.for_each_pixel(
        tile, [=, channel_count = tiles.shape.channel_count, weight = tiles.get_clip_data(channel_weights, tile),
               maximum = tiles.get_clip_data(channel_maxima, tile), dmean = tiles.get_clip_data(mean_gradient, tile),
               dmax = tiles.get_clip_data(max_gradient, tile), pixel_weights = get_float_data(spatial_weights),
               descriptor = get_float_data(spatial_descriptor),
               pixel_gradients = get_float_data(spatial_gradients)]<int kLaneCount>(SimdLanes<kLaneCount>,
                                                                                    int64_t pixel, int64_t i) {
          using Simd = SimdLanes<kLaneCount>;
          const float* pixel_gradient = pixel_gradients + 2 * pixel;
          for (int64_t c = 0; c < channel_count; c += kLaneCount) {
            const auto value = Simd::load(values + i + c);
            const auto dweighted =
                Simd::load(gradients + i + c) * pixel_weights[pixel] + pixel_gradient[0] +
                pixel_gradient[1] * make_equality_mask(value * Simd::load(weight + c),
                                                       typename Simd::Vector{} + descriptor[2 * pixel + 1]);
            Simd::store(gradients + i + c,
                        dweighted * Simd::load(weight + c) + Simd::load(dmean + c) +
                            Simd::load(dmax + c) * make_equality_mask(value, Simd::load(maximum + c)));
          }
        });
    write_values(dx, tile.offset, tile.value_count, gradients);
  });
  return dx;
}

}  // namespace

at::Tensor apply_cbam(const at::Tensor& input, const CbamAttention& attention, const DropoutPoolOptions& pool_options) {
  if (input.size(1) % kMaxLaneCount != 0) return reference::apply_cbam(input, attention, pool_options);
  return run_cbam_passes(std::make_shared<CpuCbamPasses>(), input, attention, pool_options);
}

}  // namespace sed::cpu
