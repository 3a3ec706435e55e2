#include "ops/convolution.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/eye.h>

#include "ops/channel_folding.h"
#include "ops/cpu/deferred_affine_rows.h"
#include "ops/cpu/row_convolution.h"
#include "ops/cpu/winograd_axis.h"

// The preceding batch norm is applied as rows are read, and the channel sums for the following one are accumulated as
// rows are written. The backward pass fuses both in reverse.
namespace sed::cpu {
namespace {

ConvolutionGeometry make_geometry(const at::Tensor& x, const at::Tensor& weight) {
  const int64_t group_count = x.size(1) / weight.size(1);
  return {x.size(0),      x.size(2),      x.size(3),
          group_count,    weight.size(1), weight.size(0) / group_count,
          weight.size(2), weight.size(3), x.scalar_type() == at::kBFloat16};
}

ConvolutionAlgorithm select_algorithm(const ConvolutionGeometry& geometry) {
  if (geometry.group_count > 1 && geometry.inputs_per_group == 1) return get_depthwise_algorithm();
  const bool fills_vectors =
      geometry.inputs_per_group % kMaxLaneCount == 0 && geometry.outputs_per_group % kMaxLaneCount == 0;
  if (!fills_vectors || !WinogradAxis::is_supported(geometry.kernel_frames) ||
      !WinogradAxis::is_supported(geometry.kernel_bins))
    return get_direct_algorithm();
  // With a 7×7 kernel, Winograd's relative rounding error can exceed 1e-5.
  const bool is_precision_sensitive = geometry.kernel_bins == 7 && !geometry.is_bf16;
  const bool is_mostly_padding = geometry.bin_count < geometry.kernel_bins;
  return {
      .convolve =
          (is_precision_sensitive && is_mostly_padding ? get_direct_algorithm() : get_winograd_algorithm()).convolve,
      .compute_filter_gradient =
          (is_precision_sensitive ? get_direct_algorithm() : get_winograd_algorithm()).compute_filter_gradient};
}

RowSource make_row_source(const DeferredAffineReader& x, int64_t row_size) {
  return [&x, row_size](int64_t row, float* out) { x.read(row * row_size, row_size, out); };
}

/// Computes a strided convolution as a stride-1 convolution whose output is subsampled. The wasted work is acceptable
/// because the strided layers of the shipped networks are few and small.
class StrideAdapter {
 public:
  StrideAdapter(const ConvolutionGeometry& geometry, int64_t stride)
      : stride_(stride),
        unstrided_shape_{geometry.clip_count, geometry.group_count * geometry.outputs_per_group, geometry.frame_count,
                         geometry.bin_count},
        strided_shape_{geometry.clip_count, unstrided_shape_.channel_count, ceil_div(geometry.frame_count, stride),
                       ceil_div(geometry.bin_count, stride)} {}

  [[nodiscard]] const ActivationShape& strided_shape() const { return strided_shape_; }

  [[nodiscard]] RowSink make_subsampling_sink(const RowSink& sink) const {
    if (stride_ == 1) return sink;
    auto subsampled_rows = std::make_shared<std::vector<float>>(get_worker_count() * strided_shape_.row_size());
    return [=, this](int worker_index, int64_t row, const float* values) {
      if (row % unstrided_shape_.frame_count % stride_ != 0) return;
      float* out = subsampled_rows->data() + worker_index * strided_shape_.row_size();
      for (int64_t bin = 0; bin < strided_shape_.bin_count; ++bin)
        std::copy_n(values + bin * stride_ * strided_shape_.channel_count, strided_shape_.channel_count,
                    out + bin * strided_shape_.channel_count);
      sink(worker_index, get_strided_row(row), out);
    };
  }

  [[nodiscard]] RowSource make_zero_inserting_source(const RowSource& source) const {
    if (stride_ == 1) return source;
    return [=, this](int64_t row, float* out) {
      const bool is_sampled_row = row % unstrided_shape_.frame_count % stride_ == 0;
      if (is_sampled_row) source(get_strided_row(row), out);
      for (int64_t bin = unstrided_shape_.bin_count - 1; bin >= 0; --bin) {
        if (!is_sampled_row || bin % stride_ != 0) {
          std::fill_n(out + bin * strided_shape_.channel_count, strided_shape_.channel_count, 0.0F);
        } else if (bin > 0) {
          std::copy_n(out + bin / stride_ * strided_shape_.channel_count, strided_shape_.channel_count,
                      out + bin * strided_shape_.channel_count);
        }
      }
    };
  }

 private:
  [[nodiscard]] int64_t get_strided_row(int64_t row) const {
    return row / unstrided_shape_.frame_count * strided_shape_.frame_count +
           row % unstrided_shape_.frame_count / stride_;
  }

  int64_t stride_;
  ActivationShape unstrided_shape_, strided_shape_;
};

Tensors forward(const DeferredAffine& x, const ConvolutionFilter& filter, WithChannelSums with_channel_sums) {
  const ConvolutionGeometry geometry = make_geometry(x.values, filter.weight);
  const StrideAdapter stride_adapter(geometry, filter.stride);
  const ActivationShape& output_shape = stride_adapter.strided_shape();
  const at::Tensor y = output_shape.allocate_tensor(x.values.options());
  const at::Tensor bias =
      repeat_to_period(filter.bias.defined() ? filter.bias : filter.weight.new_zeros({output_shape.channel_count}));
  const int64_t period = bias.numel();
  ChannelSumAccumulator sums(output_shape.channel_count);
  const RowSink store_row = [&](int worker_index, int64_t row, const float* values) {
    with_typed_data(y, [&](auto* data) {
      const auto store_value = [=, out = data + row * output_shape.row_size(), bias_data = get_float_data(bias)](
                                   int64_t i, int64_t period_index) {
        const float value = values[i] + bias_data[period_index];
        out[i] = value;
        return value;
      };
      if (with_channel_sums == WithChannelSums::kNo) return simd_for(output_shape.row_size(), period, store_value);
      simd_for(output_shape.row_size(), period,
               [=, sum = sums.get_partial_sums(worker_index)](int64_t i, int64_t period_index) {
                 const float value = store_value(i, period_index);
                 sum[period_index] += value;
                 sum[period + period_index] += value * value;
               });
    });
  };
  const DeferredAffineReader input(x);
  select_algorithm(geometry).convolve(geometry, FilterView::from_tensor(filter.weight, geometry.outputs_per_group),
                                      make_row_source(input, ActivationShape::from_tensor(x.values).row_size()),
                                      stride_adapter.make_subsampling_sink(store_row));
  return with_channel_sums == WithChannelSums::kYes ? Tensors{y, sums.compute_total()} : Tensors{y};
}

/// Returns the rows of the total gradient of `y`: its direct gradient plus the gradient through the channel sums.
RowSource make_output_gradient_source(const Tensors& gradients, const at::Tensor& y) {
  const at::Tensor dy = to_channels_last(gradients[0]);
  const int64_t row_size = ActivationShape::from_tensor(dy).row_size();
  if (gradients.size() == 1) return [=](int64_t row, float* out) { read_values(dy, row * row_size, row_size, out); };
  return [=, offsets = repeat_to_period(gradients[1][0]), slopes = repeat_to_period(2 * gradients[1][1])](int64_t row,
                                                                                                          float* out) {
    with_typed_data(dy, [&]<class T>(T* data) {
      simd_for(row_size, offsets.numel(),
               [out, direct_gradient = data + row * row_size, value = static_cast<T*>(y.data_ptr()) + row * row_size,
                offset = get_float_data(offsets), slope = get_float_data(slopes)](int64_t i, int64_t period_index) {
                 out[i] = direct_gradient[i] + (value[i] * slope[period_index] + offset[period_index]);
               });
    });
  };
}

/// Returns the gradients of x.values, x.scale, x.shift, the weight and the bias. One that is not required is undefined.
Tensors backward(const Tensors& gradients, const DeferredAffine& x, const ConvolutionFilter& filter,
                 const at::Tensor& y) {
  ConvolutionGeometry geometry = make_geometry(x.values, filter.weight);
  const StrideAdapter stride_adapter(geometry, filter.stride);
  const RowSource dy = stride_adapter.make_zero_inserting_source(make_output_gradient_source(gradients, y));
  const int64_t row_size = ActivationShape::from_tensor(x.values).row_size();
  Tensors input_gradients(5);
  if (filter.weight.requires_grad()) {
    input_gradients[3] = at::empty_like(filter.weight);
    const DeferredAffineReader input(x);
    select_algorithm(geometry).compute_filter_gradient(
        geometry, make_row_source(input, row_size), dy,
        FilterView::from_tensor(input_gradients[3], geometry.outputs_per_group));
  }
  if (filter.bias.defined()) input_gradients[4] = gradients[0].sum({0, 2, 3}, false, at::kFloat);
  if (x.values.requires_grad() || (x.scale.defined() && x.scale.requires_grad())) {
    DeferredAffineBackward input_backward(x);
    const FilterView transposed_filter =
        FilterView::from_tensor(filter.weight, geometry.outputs_per_group).make_transposed(geometry);
    std::swap(geometry.inputs_per_group, geometry.outputs_per_group);
    select_algorithm(geometry).convolve(geometry, transposed_filter, dy,
                                        [&](int worker_index, int64_t row, const float* values) {
                                          input_backward.accumulate(worker_index, row * row_size, row_size, values);
                                        });
    std::ranges::copy(input_backward.get_gradients(), input_gradients.begin());
  }
  return input_gradients;
}

/// Merges groups into block-diagonal ones until each fills whole SIMD vectors or only one group remains.
at::Tensor merge_groups(const at::Tensor& weight, int64_t group_count) {
  const int64_t inputs_per_group = weight.size(1);
  const int64_t outputs_per_group = weight.size(0) / group_count;
  if (inputs_per_group == 1 && outputs_per_group == 1 && group_count % kMaxLaneCount == 0) return weight;
  const bool supports_groups = weight.size(2) == weight.size(3) && (weight.size(2) == 3 || weight.size(2) == 5);
  int64_t merge_factor = supports_groups ? 1 : group_count;
  while (merge_factor < group_count &&
         (group_count % merge_factor != 0 || merge_factor * inputs_per_group % kMaxLaneCount != 0 ||
          merge_factor * outputs_per_group % kMaxLaneCount != 0))
    ++merge_factor;
  if (merge_factor == 1) return weight;
  const at::Tensor diagonal = at::eye(merge_factor, weight.options()).view({merge_factor, 1, merge_factor, 1, 1, 1});
  return (weight.unflatten(0, {-1, merge_factor, outputs_per_group}).unsqueeze(3) * diagonal)
      .flatten(0, 2)
      .flatten(1, 2);
}

/// Returns the number of adjacent bins to fold into channels. With a single input channel, only the output channel
/// count is considered.
int64_t choose_fold_factor(const at::Tensor& x, const ConvolutionFilter& filter) {
  const int64_t input_channel_count = x.size(1);
  const int64_t output_channel_count = filter.weight.size(0);
  if (filter.stride > 1 || filter.weight.size(1) != input_channel_count) return 1;
  const int64_t min_channel_count =
      input_channel_count == 1 ? output_channel_count : std::min(input_channel_count, output_channel_count);
  int64_t fold_factor = 1;
  while (x.size(3) % (2 * fold_factor) == 0 && fold_factor * min_channel_count < kMaxLaneCount) fold_factor *= 2;
  return fold_factor;
}

}  // namespace

ConvolutionOutput convolve_rows(const DeferredAffine& input, const ConvolutionFilter& filter,
                                WithChannelSums with_channel_sums) {
  TORCH_INTERNAL_ASSERT(
      !filter.bias.defined() || with_channel_sums == WithChannelSums::kNo,
      "convolution: filter.bias must be undefined when channel sums are requested, because batch norm cancels it");
  const DeferredAffine x = with_channels_last_values(input);
  Tensors outputs = forward(x, filter, with_channel_sums);
  const Tensors inputs = {x.values, x.scale, x.shift, filter.weight, filter.bias};
  Tensors saved_tensors = inputs;
  saved_tensors.push_back(with_channel_sums == WithChannelSums::kYes ? outputs[0] : at::Tensor());
  outputs = attach_multi_output_backward(
      outputs, inputs, saved_tensors,
      [activation = x.activation, stride = filter.stride](const Tensors& gradients, const Tensors& saved) {
        return backward(gradients, {saved[0], saved[1], saved[2], activation}, {saved[3], saved[4], stride}, saved[5]);
      });
  outputs.resize(2);
  return {outputs[0], outputs[1]};
}

ConvolutionOutput convolution(const DeferredAffine& x, const ConvolutionFilter& filter,
                              WithChannelSums with_channel_sums) {
  const ConvolutionFilter merged_filter{merge_groups(filter.weight, x.values.size(1) / filter.weight.size(1)),
                                        filter.bias, filter.stride};
  const int64_t fold_factor = choose_fold_factor(x.values, merged_filter);
  if (fold_factor == 1) return convolve_rows(x, merged_filter, with_channel_sums);
  const int64_t bin_count = x.values.size(3);
  const auto repeat_channels = [=](const at::Tensor& per_channel) {
    return per_channel.defined() ? per_channel.expand({fold_factor, -1}).flatten() : per_channel;
  };
  const ConvolutionOutput folded = convolve_rows(
      {reshape_to_bin_count(x.values, bin_count / fold_factor), repeat_channels(x.scale), repeat_channels(x.shift),
       x.activation},
      {make_folded_filter(merged_filter.weight, fold_factor), repeat_channels(filter.bias)}, with_channel_sums);
  return {reshape_to_bin_count(folded.values, bin_count), with_channel_sums == WithChannelSums::kYes
                                                              ? folded.channel_sums.view({2, fold_factor, -1}).sum(1)
                                                              : at::Tensor()};
}

}  // namespace sed::cpu
