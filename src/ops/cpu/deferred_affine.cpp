#include "ops/deferred_affine.h"

#include <cmath>

#include "ops/cpu/deferred_affine_rows.h"

namespace sed::cpu {
namespace {

Tensors backward(const at::Tensor& gradient, const DeferredAffine& x, const at::Tensor& relu_output,
                 const at::Tensor& dresidual) {
  const ActivationShape shape = ActivationShape::from_tensor(x.values);
  const int64_t row_size = shape.row_size();
  DeferredAffineBackward input_backward(x);
  parallel_for_ranges(shape.row_count(), [&](const WorkRange& range) {
    const ScratchBuffer row_gradient(row_size);
    for (int64_t offset = range.begin * row_size; offset < range.end * row_size; offset += row_size) {
      read_values(gradient, offset, row_size, row_gradient);
      if (relu_output.defined()) {
        with_typed_data(relu_output, [&](const auto* y) {
          simd_for(row_size, [=, dy = +row_gradient](int64_t i) {
            dy[i] *= compute_activation_derivative<Activation::kRelu>(y[offset + i]);
          });
        });
      }
      if (dresidual.defined()) write_values(dresidual, offset, row_size, row_gradient);
      input_backward.accumulate(range.worker_index, offset, row_size, row_gradient);
    }
  });
  return input_backward.get_gradients();
}

at::Tensor forward(const DeferredAffine& x, const at::Tensor& residual, bool applies_relu) {
  const ActivationShape shape = ActivationShape::from_tensor(x.values);
  const int64_t row_size = shape.row_size();
  const float lower_bound = applies_relu ? 0 : -HUGE_VALF;
  const DeferredAffineReader reader(x);
  at::Tensor y = shape.allocate_tensor(x.values.options());
  parallel_for_ranges(shape.row_count(), [&](const WorkRange& range) {
    const ScratchBuffer values(row_size);
    for (int64_t offset = range.begin * row_size; offset < range.end * row_size; offset += row_size) {
      reader.read(offset, row_size, values);
      if (residual.defined()) {
        with_typed_data(residual, [&](const auto* residual_data) {
          simd_for(row_size, [=, sum = +values](int64_t i) {
            sum[i] = apply_lower_bound(lower_bound, sum[i] + residual_data[offset + i]);
          });
        });
      }
      write_values(y, offset, row_size, values);
    }
  });
  return y;
}

}  // namespace

at::Tensor materialize_activation(const DeferredAffine& input, const at::Tensor& residual) {
  return run_materialize_passes(input, residual, {forward, backward});
}

}  // namespace sed::cpu
