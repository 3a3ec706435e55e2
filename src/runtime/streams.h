#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>

#include <cstdint>
#include <optional>
#include <vector>

// Asynchronous streams and copies. Only `AsyncHostCopy::get` blocks the host. On a CPU every operation is synchronous.
namespace sed {

using Tensors = std::vector<at::Tensor>;

/// The purpose of a CUDA stream. Each thread has its own stream for each device and role.
enum class StreamRole : uint8_t {
  kMain,         // the current stream, unless a StreamGuard overrides it
  kTeacher,      // the teacher's forward pass, concurrent with the student's
  kUploads,      // host-to-device copies
  kCollectives,  // all collectives, because on two streams they could deadlock
};

c10::Stream get_stream(at::Device device, StreamRole role);

/// Makes all future work on `consumer` wait for the work already queued on `producer`.
void wait_stream(at::Device device, StreamRole producer, StreamRole consumer);

/// Returns an uninitialised host tensor for copies to or from `device`. It is pinned if `device` is a GPU.
at::Tensor make_staging_buffer(at::IntArrayRef shape, at::ScalarType dtype, at::Device device);

/// Returns `tensor` on `device`, for use on the main stream. The copy overlaps work already queued on that stream.
at::Tensor copy_to_device(const at::Tensor& tensor, at::Device device);

/// An asynchronous device-to-host copy, which starts at construction.
class AsyncHostCopy {
 public:
  explicit AsyncHostCopy(const at::Tensor& tensor);

  /// Waits for the copy to complete, and returns the host tensor.
  [[nodiscard]] const at::Tensor& get() const;

 private:
  at::Tensor host_tensor_;
  std::optional<c10::Event> copy_event_;
};

}  // namespace sed
