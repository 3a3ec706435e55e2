#include "ops/autograd_function.h"
#include "ops/cuda/dropout_pool_epilogue.h"

namespace sed::cuda {
namespace {

__global__ void random_bits_kernel(Span<const int64_t> clip_keys, uint64_t layer_key, int64_t count_per_clip,
                                   Span<int64_t> bits) {
  const ClipRngKey key(clip_keys[blockIdx.y], layer_key);
  for (int64_t i = blockIdx.x * kBlockSize + threadIdx.x; i < count_per_clip; i += int64_t{gridDim.x} * kBlockSize)
    bits[blockIdx.y * count_per_clip + i] = key.generate_bits(static_cast<uint32_t>(i));
}

template <class T>
__global__ void __launch_bounds__(kBlockSize)
    dropout_pool_forward_kernel(DropoutPoolEpilogue epilogue, Span<const T> x, Span<T> y) {
  epilogue.forward(y, [&](int pixel) { return load_pack(x, epilogue.input_geometry.get_element_index(pixel)); });
}

template <class T>
__global__ void __launch_bounds__(kBlockSize)
    dropout_pool_backward_kernel(DropoutPoolEpilogue epilogue, Span<const T> dy, Span<T> dx) {
  epilogue.input_geometry.for_each_pixel([&](int pixel) {
    store_pack(dx, epilogue.input_geometry.get_element_index(pixel), epilogue.compute_input_gradient(dy, pixel));
  });
}

bool is_supported(const at::Tensor& x) { return LaunchGeometry::from_tensor(x).is_supported(); }

}  // namespace

at::Tensor generate_random_bits(const PerClipRng& rng, int64_t value_count) {
  at::Tensor bits = rng.clip_keys.new_empty({rng.clip_keys.size(0), value_count});
  launch_kernel(random_bits_kernel,
                {dim3(cpu::ceil_div(value_count, int64_t{8} * kBlockSize), bits.size(0)), kBlockSize}, rng.clip_keys,
                rng.layer_key.bits(), value_count, bits);
  return bits;
}

at::Tensor dropout_pool(const at::Tensor& x, const DropoutPoolOptions& pool_options) {
  if (!is_supported(x)) {
    record_fallback("dropout and pooling", x.size(1));
    return reference::dropout_pool(x, pool_options);
  }
  const ActivationShape shape = ActivationShape::from_tensor(x);
  const at::Tensor input = to_channels_last(x);
  const at::Tensor y = pool_options.get_output_shape(shape).allocate_tensor(x.options());
  const DropoutPoolEpilogue epilogue(shape, pool_options);
  dispatch_dtype(x, [&]<class T>() {
    launch_kernel(dropout_pool_forward_kernel<T>, epilogue.output_geometry.get_launch_config(), epilogue, input, y);
  });
  return attach_backward(y, {input}, {}, [shape, pool_options](const at::Tensor& dy, const Tensors&) {
    const at::Tensor dx = shape.allocate_tensor(dy.options());
    const DropoutPoolEpilogue epilogue(shape, pool_options);
    dispatch_dtype(dy, [&]<class T>() {
      launch_kernel(dropout_pool_backward_kernel<T>, epilogue.input_geometry.get_launch_config(), epilogue,
                    to_channels_last(dy), dx);
    });
    return Tensors{dx};
  });
}

}  // namespace sed::cuda
