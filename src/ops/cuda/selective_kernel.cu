#include "ops/cuda/deferred_affine_packs.h"
#include "ops/selective_kernel_passes.h"

namespace sed::cuda {
namespace {

/// For selection by bin, the bins are folded into the channels, so that a pixel is a whole frame. On either axis a
/// thread's branch weights are then the same for all its pixels.
LaunchGeometry make_selection_geometry(const at::Tensor& x, BranchSelection::Axis axis) {
  const ActivationShape shape = ActivationShape::from_tensor(x);
  return LaunchGeometry::from_shape(axis == BranchSelection::kBins
                                        ? ActivationShape{shape.clip_count, shape.row_size(), shape.frame_count, 1}
                                        : shape);
}

/// The tensors that a selective kernel's passes share, as a kernel argument.
template <class T>
struct SelectionArguments {
  SelectionArguments(
      const SelectiveKernelPasses& passes)  // NOLINT(*-explicit-*): converts implicitly at a kernel launch
      : geometry(make_selection_geometry(passes.first_branch.values, passes.axis)),
        first(passes.first_branch),
        second(passes.second_branch),
        branch_weights(passes.branch_weights),
        dy(passes.dy),
        repeat_count(passes.axis == BranchSelection::kBins ? first.channel_count : 1) {}

  /// Loads the values for this thread's channels from a [clips, size of the selection axis] tensor.
  [[nodiscard]] __device__ ChannelPack load_axis_values(const Span<const float>& axis_values) const {
    const int64_t offset = geometry.get_clip_channel_index() / repeat_count;
    return make_pack([&](int i) { return axis_values[repeat_count == 1 ? offset + i : offset]; });
  }

  LaunchGeometry geometry;
  DeferredAffineSpans<T> first, second;
  Span<const float> branch_weights;
  Span<const T> dy;
  int repeat_count;  // the geometry's channels per branch weight
};

/// Sums first + second over the pixels or, if `dy` is not null, dy · (first - second).
template <class T>
__global__ void __launch_bounds__(kBlockSize) branch_sum_kernel(SelectionArguments<T> arguments, Span<float> partials) {
  const DeferredAffineReader<T> first(arguments.first);
  const DeferredAffineReader<T> second(arguments.second);
  ChannelPack sum;
  arguments.geometry.for_each_pixel([&](int pixel) {
    const int64_t index = arguments.geometry.get_element_index(pixel);
    const ChannelPack first_input = first.load_input(index);
    const ChannelPack second_input = second.load_input(index);
    const ChannelPack doutput = arguments.dy ? load_pack(arguments.dy, index) : ChannelPack();
    const ChannelPack first_output = first.compute_output(first_input);
    const ChannelPack second_output = second.compute_output(second_input);
    for_each_in_pack([&](int i) {
      sum[i] += arguments.dy ? doutput[i] * (first_output[i] - second_output[i]) : first_output[i] + second_output[i];
    });
  });
  reduce_over_pixels(sum, partials, 0, 1);
}

template <class T>
__global__ void __launch_bounds__(kBlockSize) weighted_sum_kernel(SelectionArguments<T> arguments, Span<T> y) {
  const DeferredAffineReader<T> first(arguments.first);
  const DeferredAffineReader<T> second(arguments.second);
  const ChannelPack weight = arguments.load_axis_values(arguments.branch_weights);
  arguments.geometry.for_each_pixel([&](int pixel) {
    const int64_t index = arguments.geometry.get_element_index(pixel);
    const ChannelPack second_input = second.load_input(index);
    const ChannelPack first_output = first.load_output(index);
    const ChannelPack second_output = second.compute_output(second_input);
    store_pack(y, index,
               make_pack([&](int i) { return second_output[i] + weight[i] * (first_output[i] - second_output[i]); }));
  });
}

template <class T>
__global__ void __launch_bounds__(kBlockSize)
    branch_gradients_kernel(SelectionArguments<T> arguments, Span<const float> sum_gradient, Span<T> dfirst,
                            Span<float> first_partials, Span<T> dsecond, Span<float> second_partials) {
  DeferredAffineReader<T> first(arguments.first);
  DeferredAffineReader<T> second(arguments.second);
  const ChannelPack weight = arguments.load_axis_values(arguments.branch_weights);
  const ChannelPack dsum = arguments.load_axis_values(sum_gradient);
  arguments.geometry.for_each_pixel([&](int pixel) {
    const int64_t index = arguments.geometry.get_element_index(pixel);
    const ChannelPack doutput = load_pack(arguments.dy, index);
    const ChannelPack first_input = first.load_input(index);
    const ChannelPack second_input = second.load_input(index);
    store_pack(dfirst, index,
               first.backpropagate(first_input, make_pack([&](int i) { return doutput[i] * weight[i] + dsum[i]; })));
    store_pack(
        dsecond, index,
        second.backpropagate(second_input, make_pack([&](int i) { return doutput[i] * (1 - weight[i]) + dsum[i]; })));
  });
  first.store_partials(first_partials);
  second.store_partials(second_partials);
}

template <class T>
class CudaSelectionPasses : public SelectiveKernelPasses {
 public:
  [[nodiscard]] at::Tensor sum_branches() const override {
    const at::Tensor partials = get_geometry().make_partials(1, first_branch.values.options().dtype(at::kFloat));
    launch_kernel(branch_sum_kernel<T>, get_geometry().get_launch_config(), *this, partials);
    return partials.unflatten(3, {first_branch.values.size(axis), -1}).sum({1, 2, 4});
  }

  [[nodiscard]] at::Tensor compute_weighted_sum() const override {
    at::Tensor y = ActivationShape::from_tensor(first_branch.values).allocate_tensor(first_branch.values.options());
    launch_kernel(weighted_sum_kernel<T>, get_geometry().get_launch_config(), *this, y);
    return y;
  }

  [[nodiscard]] at::Tensor compute_weight_gradient() const override { return sum_branches(); }

  [[nodiscard]] Tensors compute_input_gradients(const at::Tensor& sum_gradient) const override {
    const DeferredAffineGradients dfirst(first_branch, get_geometry());
    const DeferredAffineGradients dsecond(second_branch, get_geometry());
    launch_kernel(branch_gradients_kernel<T>, get_geometry().get_launch_config(), *this, sum_gradient, dfirst.values,
                  dfirst.partials, dsecond.values, dsecond.partials);
    Tensors gradients = dfirst.reduce_partials();
    std::ranges::copy(dsecond.reduce_partials(), std::back_inserter(gradients));
    return gradients;
  }

 private:
  [[nodiscard]] LaunchGeometry get_geometry() const { return make_selection_geometry(first_branch.values, axis); }
};

bool is_supported(const at::Tensor& x, BranchSelection::Axis axis) {
  return LaunchGeometry::from_tensor(x).is_supported() && make_selection_geometry(x, axis).is_supported();
}

}  // namespace

at::Tensor blend_branches(const DeferredAffine& first, const DeferredAffine& second, const BranchSelection& selection) {
  if (!is_supported(first.values, selection.axis)) {
    record_fallback("selective kernel", first.values.size(1));
    return reference::blend_branches(first, second, selection);
  }
  std::shared_ptr<SelectiveKernelPasses> passes;
  dispatch_dtype(first.values, [&]<class T>() { passes = std::make_shared<CudaSelectionPasses<T>>(); });
  return run_selective_kernel_passes(passes, first, second, selection);
}

}  // namespace sed::cuda
