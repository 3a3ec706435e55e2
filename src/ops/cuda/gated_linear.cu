#include <ATen/TensorOperators.h>

#include "ops/cuda/deferred_affine_packs.h"
#include "ops/cuda/dropout_pool_epilogue.h"
#include "ops/gated_linear.h"

// The stem's activations are the largest in the network, and have few channels. So the 1×1 convolution is fused into
// the gate, with its matrix in shared memory, and each direction reads the activations once.
// NOLINTBEGIN(*-avoid-c-arrays): shared memory and registers
namespace sed::cuda {
namespace {

template <int kChannels>
struct alignas(16) SharedMatrix {
  float values[kChannels][kChannels];  // [source channel, target channel]

  /// Loads `weight`, [outputs, inputs], transposed for the forward pass. Every thread of the block must call this
  /// function.
  __device__ void load_weight(const Span<const float>& weight, bool is_forward) {
    for (int i = get_thread_index(); i < kChannels * kChannels; i += kBlockSize)
      values[i / kChannels][i % kChannels] = weight[is_forward ? i % kChannels * kChannels + i / kChannels : i];
    __syncthreads();
  }

  /// Returns `sum` plus this thread's channels of the matrix-vector product for its pixel. `input` is this thread's
  /// pack of the vector; the other packs come from warp shuffles.
  [[nodiscard]] __device__ ChannelPack multiply_add(const ChannelPack& input, ChannelPack sum) const {
    SED_UNROLL
    for (int lane_mask = 0; lane_mask < kChannels / kPackSize; ++lane_mask) {
      for_each_in_pack([&](int source) {
        const float value =
            lane_mask == 0 ? input[source] : __shfl_xor_sync(get_pixel_warp_mask(), input[source], lane_mask);
        const float* row = values[(threadIdx.x ^ lane_mask) * kPackSize + source] + LaunchGeometry::get_first_channel();
        for_each_in_pack([&](int target) { sum[target] += value * row[target]; });
      });
    }
    return sum;
  }
};

/// Accumulates the weight gradient, a sum over pixels of outer products. The block stages its pixels in shared memory,
/// and each thread accumulates one 4×4 tile of the matrix over a subset of those pixels.
template <int kChannels>
class WeightGradientAccumulator {
 public:
  static constexpr int kTileSide = 4;
  static constexpr int kSharedFloatCount = kBlockSize * kTileSide * kTileSide;

  __device__ explicit WeightGradientAccumulator(float* shared) : shared_(shared) {}

  /// Adds the outer products of the block's current pixels. Every thread of the block must call this function.
  __device__ void add_outer_products(const ChannelPack& doutput, const ChannelPack& input) {
    float* shared_doutput = shared_;
    float* shared_input = shared_ + kSharedFloatCount / 2;
    for_each_in_pack([&](int i) {
      shared_doutput[get_thread_index() * kPackSize + i] = doutput[i];
      shared_input[get_thread_index() * kPackSize + i] = input[i];
    });
    __syncthreads();
    for (int pixel = get_thread_index() / kTileCount; pixel < kBlockSize * kPackSize / kChannels;
         pixel += kGroupCount) {
      for_each_entry([&](float& sum, int row, int column) {
        sum += shared_doutput[pixel * kChannels + row] * shared_input[pixel * kChannels + column];
      });
    }
    __syncthreads();
  }

  /// Stores the block's sum in `partials`, [blocks, outputs, inputs]. Every thread of the block must call this
  /// function.
  __device__ void store_partials(const Span<float>& partials) {
    constexpr int kEntryCount = kChannels * kChannels;
    for_each_entry([&](const float& sum, int row, int column) {
      shared_[get_thread_index() / kTileCount * kEntryCount + row * kChannels + column] = sum;
    });
    __syncthreads();
    for (int entry = get_thread_index(); entry < kEntryCount; entry += kBlockSize) {
      float total = 0;
      for (int group = 0; group < kGroupCount; ++group) total += shared_[group * kEntryCount + entry];
      partials[(int64_t{blockIdx.y} * gridDim.x + blockIdx.x) * kEntryCount + entry] = total;
    }
  }

 private:
  static constexpr int kTilesPerSide = kChannels / kTileSide;
  static constexpr int kTileCount = kTilesPerSide * kTilesPerSide;
  static constexpr int kGroupCount = kBlockSize / kTileCount;

  template <class Visitor>
  __device__ void for_each_entry(const Visitor& visit) {
    const int tile = get_thread_index() % kTileCount;
    SED_UNROLL
    for (int i = 0; i < kTileSide * kTileSide; ++i)
      visit(sums_[i], tile / kTilesPerSide * kTileSide + i / kTileSide,
            tile % kTilesPerSide * kTileSide + i % kTileSide);
  }

  float* shared_;
  float sums_[kTileSide * kTileSide] = {};
};

__device__ ChannelPack load_bias(const Span<const float>& bias) {
  return make_pack([&](int i) { return bias[LaunchGeometry::get_first_channel() + i]; });
}

template <class T, int kChannels>
__global__ void __launch_bounds__(kBlockSize)
    gate_forward_kernel(DropoutPoolEpilogue epilogue, DeferredAffineSpans<T> spans, Span<const float> weight,
                        Span<const float> bias, Span<T> y) {
  __shared__ SharedMatrix<kChannels> matrix;
  matrix.load_weight(weight, true);
  const DeferredAffineReader<T> x(spans);
  const ChannelPack bias_pack = load_bias(bias);
  epilogue.forward(y, [&](int pixel) {
    const ChannelPack gate_input = x.load_output(epilogue.input_geometry.get_element_index(pixel));
    const ChannelPack linear = matrix.multiply_add(gate_input, bias_pack);
    return make_pack([&](int i) { return linear[i] * cpu::sigmoid(gate_input[i]); });
  });
}

struct GatePartials {
  Span<float> affine, weight, bias;
};

// Without a minimum of two blocks per multiprocessor, the register count of the 16-channel kernel allows only one. With
// 32 channels, that minimum would spill registers.
template <class T, int kChannels>
__global__ void __launch_bounds__(kBlockSize, kChannels == 16 ? 2 : 1)
    gate_backward_kernel(DropoutPoolEpilogue epilogue, DeferredAffineSpans<T> spans, Span<const float> weight,
                         Span<const float> bias, Span<const T> dy, Span<T> dx, GatePartials partials) {
  __shared__ SharedMatrix<kChannels> matrix;
  __shared__ SharedMatrix<kChannels> backward_matrix;
  alignas(16) __shared__ float shared_buffer[WeightGradientAccumulator<kChannels>::kSharedFloatCount];
  matrix.load_weight(weight, true);
  backward_matrix.load_weight(weight, false);
  DeferredAffineReader<T> x(spans);
  WeightGradientAccumulator<kChannels> dweight(shared_buffer);
  const ChannelPack bias_pack = load_bias(bias);
  ChannelPack dbias;
  // `add_outer_products` has barriers, so all threads iterate equally often. Threads past the last pixel add zeros.
  const LaunchGeometry& geometry = epilogue.input_geometry;
  const auto row = static_cast<int>(threadIdx.y);
  for (int pixel = LaunchGeometry::get_first_pixel(); pixel - row < geometry.pixel_count;
       pixel += LaunchGeometry::get_pixel_stride()) {
    ChannelPack gate_input;
    ChannelPack dlinear;
    if (pixel < geometry.pixel_count) {
      const ChannelPack raw_input = x.load_input(geometry.get_element_index(pixel));
      const ChannelPack dgated = epilogue.compute_input_gradient(dy, pixel);
      gate_input = x.compute_output(raw_input);
      const ChannelPack linear = matrix.multiply_add(gate_input, bias_pack);
      const ChannelPack dsigmoid_path = make_pack([&](int i) {
        const cpu::GatedLinearGradient gradient(dgated[i], linear[i], gate_input[i]);
        dlinear[i] = gradient.linear;
        dbias[i] += gradient.linear;
        return gradient.input;
      });
      store_pack(dx, geometry.get_element_index(pixel),
                 x.backpropagate(raw_input, backward_matrix.multiply_add(dlinear, dsigmoid_path)));
    }
    dweight.add_outer_products(dlinear, gate_input);
  }
  dweight.store_partials(partials.weight);
  x.store_partials(partials.affine);
  reduce_over_pixels(dbias, partials.bias, 0, 1);
}

template <int kChannels>
Tensors run_backward(const at::Tensor& dy, const DeferredAffine& x, const ConvolutionFilter& linear,
                     const DropoutPoolOptions& pool_options) {
  const DropoutPoolEpilogue epilogue(ActivationShape::from_tensor(x.values), pool_options);
  const DeferredAffineGradients dx(x, epilogue.input_geometry);
  const at::Tensor dweight = epilogue.input_geometry.make_partials(kChannels, linear.weight.options());
  const at::Tensor dbias = epilogue.input_geometry.make_partials(1, linear.weight.options());
  dispatch_dtype(dy, [&]<class T>() {
    launch_kernel(gate_backward_kernel<T, kChannels>, epilogue.input_geometry.get_launch_config(), epilogue, x,
                  linear.weight, linear.bias, dy, dx.values, {dx.partials, dweight, dbias});
  });
  Tensors gradients = dx.reduce_partials();
  gradients.insert(gradients.end(), {dweight.flatten(0, 1).sum(0).view_as(linear.weight), dbias.sum({0, 1, 2})});
  return gradients;
}

template <int kChannels>
at::Tensor run_forward(const DeferredAffine& x, const ConvolutionFilter& linear,
                       const DropoutPoolOptions& pool_options) {
  const ActivationShape shape = ActivationShape::from_tensor(x.values);
  const DropoutPoolEpilogue epilogue(shape, pool_options);
  const at::Tensor y = pool_options.get_output_shape(shape).allocate_tensor(x.values.options());
  dispatch_dtype(y, [&]<class T>() {
    launch_kernel(gate_forward_kernel<T, kChannels>, epilogue.output_geometry.get_launch_config(), epilogue, x,
                  linear.weight, linear.bias, y);
  });
  return attach_gated_linear_backward(
      y, x, linear, [pool_options](const at::Tensor& dy, const DeferredAffine& input, const ConvolutionFilter& filter) {
        return run_backward<kChannels>(dy, input, filter, pool_options);
      });
}

bool is_supported(int64_t channel_count) { return channel_count == 8 || channel_count == 16 || channel_count == 32; }

}  // namespace

at::Tensor gated_linear(const DeferredAffine& input, const ConvolutionFilter& linear,
                        const DropoutPoolOptions& pool_options) {
  const int64_t channel_count = input.values.size(1);
  if (!is_supported(channel_count)) {
    record_fallback("gate", channel_count);
    const at::Tensor activations = cuda::materialize_activation(input);
    return cuda::dropout_pool(
        reference::convolution({activations}, linear, WithChannelSums::kNo).values * activations.sigmoid(),
        pool_options);
  }
  if (channel_count == 8) return run_forward<8>(with_channels_last_values(input), linear, pool_options);
  if (channel_count == 16) return run_forward<16>(with_channels_last_values(input), linear, pool_options);
  return run_forward<32>(with_channels_last_values(input), linear, pool_options);
}

}  // namespace sed::cuda
// NOLINTEND(*-avoid-c-arrays)
