#include "ops/gated_linear.h"

#include <ATen/ops/block_diag.h>
#include <ATen/ops/from_blob.h>

#include <numeric>

#include "ops/cpu/deferred_affine_rows.h"
#include "ops/cpu/dropout_pool_rows.h"
#include "ops/cpu/gemm.h"
#include "ops/cpu/row_convolution.h"

namespace sed::cpu {
namespace {

/// A 1×1 convolution as a GEMM with a block-diagonal matrix, which processes as many pixels at once as fill whole SIMD
/// vectors.
class PointwiseConvolution {
 public:
  explicit PointwiseConvolution(const at::Tensor& matrix)
      : matrix_size_(std::lcm(matrix.size(0), kMaxLaneCount)),
        matrix_(at::block_diag(Tensors(matrix_size_ / matrix.size(0), matrix.detach()))) {}

  [[nodiscard]] int64_t matrix_size() const { return matrix_size_; }

  void operator()(const float* values, int64_t value_count, float* out, bool accumulates) const {
    run_gemm({.row_count = ceil_div(value_count, matrix_size_),
              .depth = matrix_size_,
              .column_count = matrix_size_,
              .left = values,
              .left_row_stride = matrix_size_,
              .right = get_float_data(matrix_),
              .right_stride = matrix_size_,
              .out = out,
              .out_stride = matrix_size_,
              .accumulates = accumulates});
  }

 private:
  int64_t matrix_size_;
  at::Tensor matrix_;  // [inputs, outputs]
};

at::Tensor forward(const DeferredAffine& x, const ConvolutionFilter& linear, const TiledDropoutPool& pool) {
  const DeferredAffineReader reader(x);
  const PointwiseConvolution project(linear.weight.flatten(1).t());
  const at::Tensor biases = repeat_to_period(linear.bias);
  at::Tensor y = pool.output_shape().allocate_tensor(x.values.options());
  parallel_for_ranges(pool.tile_count(), [&](const WorkRange& range) {
    const ScratchBuffer inputs(round_up(pool.tile_size(), project.matrix_size()));
    const ScratchBuffer projected(round_up(pool.tile_size(), project.matrix_size()));
    pool.for_each_tile(range, [&](const Tile& tile) {
      reader.read(tile.offset, tile.value_count, inputs);
      project(inputs, tile.value_count, projected, false);
      simd_for(tile.value_count, biases.numel(),
               [in = +inputs, out = +projected, bias = get_float_data(biases)](int64_t i, int64_t period_index) {
                 out[i] = (out[i] + bias[period_index]) * sigmoid(in[i]);
               });
      pool.forward(tile, projected, y);
    });
  });
  return y;
}

/// Returns the gradients of x.values, x.scale, x.shift, the weight and the bias.
Tensors backward(const at::Tensor& dy, const DeferredAffine& x, const ConvolutionFilter& linear,
                 const TiledDropoutPool& pool) {
  const int64_t channel_count = pool.input_shape().channel_count;
  const DeferredAffineReader reader(x);
  DeferredAffineBackward input_backward(x);
  const PointwiseConvolution project(linear.weight.flatten(1).t());
  const PointwiseConvolution project_transposed(linear.weight.flatten(1));
  const int64_t matrix_size = project.matrix_size();
  const at::Tensor biases = repeat_to_period(linear.bias);
  ChannelSumAccumulator dbias(channel_count);
  const ScratchBuffer dmatrix =
      parallel_sum(pool.tile_count(), matrix_size * matrix_size, [&](const WorkRange& range, float* sums) {
        const ScratchBuffer inputs(round_up(pool.tile_size(), matrix_size));
        const ScratchBuffer projected(round_up(pool.tile_size(), matrix_size));
        const ScratchBuffer gradients(round_up(pool.tile_size(), matrix_size));
        pool.for_each_tile(range, [&](const Tile& tile) {
          reader.read(tile.offset, tile.value_count, inputs);
          project(inputs, tile.value_count, projected, false);
          pool.backward(tile, dy, gradients);
          // In place: `projected` becomes the gradient of the linear output, and `gradients` the gradient of the
          // sigmoid's input.
          simd_for(tile.value_count, biases.numel(),
                   [in = +inputs, linear_data = +projected, gradient_data = +gradients, bias = get_float_data(biases),
                    sum = dbias.get_partial_sums(range.worker_index)](int64_t i, int64_t period_index) {
                     const GatedLinearGradient gradient(gradient_data[i], linear_data[i] + bias[period_index], in[i]);
                     gradient_data[i] = gradient.input;
                     linear_data[i] = gradient.linear;
                     sum[period_index] += gradient.linear;
                   });
          std::fill(projected + tile.value_count, projected + round_up(tile.value_count, matrix_size), 0.0F);
          project_transposed(projected, tile.value_count, gradients, true);
          run_gemm({.row_count = matrix_size,
                    .depth = ceil_div(tile.value_count, matrix_size),
                    .column_count = matrix_size,
                    .left = projected,
                    .left_row_stride = 1,
                    .left_depth_stride = matrix_size,
                    .right = inputs,
                    .right_stride = matrix_size,
                    .out = sums,
                    .out_stride = matrix_size,
                    .accumulates = true});
          input_backward.accumulate(range.worker_index, tile.offset, tile.value_count, gradients);
        });
      });
  const at::Tensor blocks = at::from_blob(
      dmatrix, {matrix_size / channel_count, channel_count, matrix_size / channel_count, channel_count}, at::kFloat);
  Tensors input_gradients = input_backward.get_gradients();
  input_gradients.insert(input_gradients.end(), {blocks.diagonal(0, 0, 2).sum(2).view_as(linear.weight),
                                                 dbias.compute_total()[0].to(at::kFloat)});
  return input_gradients;
}

}  // namespace

at::Tensor gated_linear(const DeferredAffine& input, const ConvolutionFilter& linear,
                        const DropoutPoolOptions& pool_options) {
  constexpr int64_t kMaxSparseMatrixSize = 128;  // above this size, multiplying the zeros costs more than fusion saves
  const int64_t channel_count = input.values.size(1);
  if (std::lcm(channel_count, kMaxLaneCount) > std::max(2 * channel_count, kMaxSparseMatrixSize))
    return reference::gated_linear(input, linear, pool_options);
  const DeferredAffine x = with_channels_last_values(input);
  const TiledDropoutPool pool(ActivationShape::from_tensor(x.values), pool_options);
  return attach_gated_linear_backward(
      forward(x, linear, pool), x, linear,
      [pool](const at::Tensor& dy, const DeferredAffine& saved_x, const ConvolutionFilter& filter) {
        return backward(dy, saved_x, filter, pool);
      });
}

}  // namespace sed::cpu
