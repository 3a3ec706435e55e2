#include "runtime/streams.h"

#include <ATen/ops/empty.h>

#include <map>
#include <utility>

namespace sed {

// LibTorch assigns its 32 streams of each priority round-robin, so a thread acquires a stream only on first use.
c10::Stream get_stream(at::Device device, StreamRole role) {
  if (device.is_cpu()) return c10::Stream(c10::Stream::DEFAULT, device);
  thread_local std::map<std::pair<at::DeviceIndex, StreamRole>, std::optional<c10::Stream>> streams;
  std::optional<c10::Stream>& stream = streams[{device.index(), role}];
  if (!stream)
    stream =
        c10::impl::VirtualGuardImpl(device.type()).getStreamFromGlobalPool(device, role == StreamRole::kCollectives);
  return *stream;
}

void wait_stream(at::Device device, StreamRole producer, StreamRole consumer) {
  if (device.is_cpu() || producer == consumer) return;
  c10::Event event(device.type());
  event.record(get_stream(device, producer));
  event.block(get_stream(device, consumer));
}

at::Tensor make_staging_buffer(at::IntArrayRef shape, at::ScalarType dtype, at::Device device) {
  return at::empty(shape, at::TensorOptions(dtype).pinned_memory(!device.is_cpu()));
}

at::Tensor copy_to_device(const at::Tensor& tensor, at::Device device) {
  if (tensor.device().type() == device.type()) return tensor;
  if (tensor.numel() == 0) return at::empty(tensor.sizes(), tensor.options().device(device));
  const c10::StreamGuard guard(get_stream(device, StreamRole::kUploads));
  at::Tensor copy = tensor.contiguous().pin_memory().to(device, tensor.scalar_type(), /*non_blocking=*/true);
  copy.record_stream(get_stream(device, StreamRole::kMain));  // prevents early reuse of its memory
  wait_stream(device, StreamRole::kUploads, StreamRole::kMain);
  return copy;
}

AsyncHostCopy::AsyncHostCopy(const at::Tensor& tensor) : host_tensor_(tensor) {
  if (tensor.is_cpu()) return;
  host_tensor_ =
      make_staging_buffer(tensor.sizes(), tensor.scalar_type(), tensor.device()).copy_(tensor, /*non_blocking=*/true);
  copy_event_.emplace(tensor.device().type()).record(get_stream(tensor.device(), StreamRole::kMain));
}

const at::Tensor& AsyncHostCopy::get() const {
  if (copy_event_) copy_event_->synchronize();
  return host_tensor_;
}

}  // namespace sed
