#include "ops/cpu/deferred_affine_rows.h"

#include <ATen/ops/full.h>

namespace sed::cpu {
namespace {

template <class Body>
void dispatch_activation(Activation activation, const Body& body) {
  if (activation == Activation::kNone) body(std::integral_constant<Activation, Activation::kNone>());
  if (activation == Activation::kRelu) body(std::integral_constant<Activation, Activation::kRelu>());
  if (activation == Activation::kSilu) body(std::integral_constant<Activation, Activation::kSilu>());
}

at::Tensor repeat_or_fill(const at::Tensor& coefficients, int64_t channel_count, float default_value) {
  return coefficients.defined() ? repeat_to_period(coefficients)
                                : at::full({get_channel_period(channel_count)}, default_value, at::kFloat);
}

}  // namespace

DeferredAffineReader::DeferredAffineReader(const DeferredAffine& x)
    : values_(x.values),
      scale_(repeat_or_fill(x.scale, values_.size(1), 1)),
      shift_(repeat_or_fill(x.shift, values_.size(1), 0)),
      activation_(x.activation),
      is_identity_(!x.scale.defined() && activation_ == Activation::kNone) {}

void DeferredAffineReader::read(int64_t offset, int64_t value_count, float* out) const {
  if (is_identity_) {
    read_values(values_, offset, value_count, out);
    return;
  }
  with_typed_data(values_, [&](const auto* data) {
    dispatch_activation(activation_, [&]<Activation kActivation>(std::integral_constant<Activation, kActivation>) {
      simd_for(value_count, scale_.numel(),
               [=, x = data + offset, scale = get_float_data(scale_), shift = get_float_data(shift_)](
                   int64_t i, int64_t period_index) {
                 out[i] = apply_activation<kActivation>(x[i] * scale[period_index] + shift[period_index]);
               });
    });
  });
}

DeferredAffineBackward::DeferredAffineBackward(const DeferredAffine& x)
    : x_(x),
      dvalues_(ActivationShape::from_tensor(x.values).allocate_tensor(x.values.options())),
      sums_(x.values.size(1)) {}

void DeferredAffineBackward::accumulate(int worker_index, int64_t offset, int64_t value_count, const float* gradient) {
  if (x_.is_identity_) {
    write_values(dvalues_, offset, value_count, gradient);
    return;
  }
  const int64_t period = x_.scale_.numel();
  with_typed_data(x_.values_, [&]<class T>(T* data) {
    dispatch_activation(x_.activation_, [&]<Activation kActivation>(std::integral_constant<Activation, kActivation>) {
      simd_for(value_count, period,
               [=, x = data + offset, dx = static_cast<T*>(dvalues_.data_ptr()) + offset,
                scale = get_float_data(x_.scale_), shift = get_float_data(x_.shift_),
                sums = sums_.get_partial_sums(worker_index)](int64_t i, int64_t period_index) {
                 const float value = x[i];
                 const float daffine = gradient[i] * compute_activation_derivative<kActivation>(
                                                         value * scale[period_index] + shift[period_index]);
                 dx[i] = daffine * scale[period_index];
                 sums[period_index] += daffine * value;
                 sums[period + period_index] += daffine;
               });
    });
  });
}

Tensors DeferredAffineBackward::get_gradients() {
  const at::Tensor sums = sums_.compute_total().to(at::kFloat);
  return {dvalues_, sums[0], sums[1]};
}

}  // namespace sed::cpu
