#include "ops/dropout.h"

#include "ops/autograd_function.h"
#include "ops/cpu/dropout_pool_rows.h"

namespace sed::cpu {

at::Tensor dropout_pool(const at::Tensor& x, const DropoutPoolOptions& pool_options) {
  const at::Tensor input = to_channels_last(x);
  const TiledDropoutPool pool(ActivationShape::from_tensor(x), pool_options);
  const at::Tensor y = pool.output_shape().allocate_tensor(x.options());
  parallel_for_ranges(pool.tile_count(), [&](const WorkRange& range) {
    const ScratchBuffer values(pool.tile_size());
    pool.for_each_tile(range, [&](const Tile& tile) {
      read_values(input, tile.offset, tile.value_count, values);
      pool.forward(tile, values, y);
    });
  });
  return attach_backward(y, {input}, {}, [pool](const at::Tensor& gradient, const Tensors&) {
    const at::Tensor dy = to_channels_last(gradient);
    const at::Tensor dx = pool.input_shape().allocate_tensor(dy.options());
    parallel_for_ranges(pool.tile_count(), [&](const WorkRange& range) {
      const ScratchBuffer values(pool.tile_size());
      pool.for_each_tile(range, [&](const Tile& tile) {
        pool.backward(tile, dy, values);
        write_values(dx, tile.offset, tile.value_count, values);
      });
    });
    return Tensors{dx};
  });
}

}  // namespace sed::cpu
