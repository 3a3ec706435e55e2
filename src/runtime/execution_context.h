#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <stop_token>
#include <string>

#include "config/settings.h"
#include "runtime/dispatch_options.h"
#include "runtime/thread_count_guard.h"

namespace sed {

/// The floating-point precision of the convolutional blocks. With kFp64, all other layers use fp64 too.
enum class Precision : uint8_t { kBf16, kFp32, kFp64 };

/// The device, precision, threads and kernels with which networks run, and the token that stops training.
struct ExecutionContext {
  at::Device device = at::kCPU;
  Precision precision = Precision::kFp32;

  /// Whether inference also uses bf16. Final scores always use full precision, so that they match `sed_dist detect`.
  bool infers_in_bf16 = false;

  bool is_gpu = false;  // true for an emulated GPU too
  bool uses_cuda_graphs = false;
  bool uses_nccl = false;
  bool is_any_gpu_shared = false;     // whether any GPU has more than one rank
  double max_device_cache_bytes = 0;  // for features cached on the device

  int thread_count = 0;  // intra-op threads; 0 keeps the calling thread's count
  DispatchOptions dispatch_options;

  /// After a stop request, preprocessing and training save their progress and throw `make_interrupted_error()`.
  std::stop_token stop_token;

  /// Returns the value of run.device that selects this device.
  [[nodiscard]] std::string get_device_name() const {
    if (device.is_cuda()) return "cuda";
    return is_gpu ? "emulated" : "cpu";
  }

  /// The number of steps that the host queues before it waits for a loss, so that batch preparation overlaps GPU work.
  [[nodiscard]] size_t get_max_pending_steps() const { return is_gpu ? 2 : 0; }

  /// The number of steps between the host all-reduces by which the ranks agree to stop or save a checkpoint.
  [[nodiscard]] int64_t get_vote_interval() const { return is_gpu ? 32 : 1; }

  [[nodiscard]] int64_t get_inference_batch_size() const { return device.is_cuda() ? 48 : 8; }

  /// The dtype and device of the parameters, the recurrent layers, the heads and the losses: fp32 unless `precision` is
  /// kFp64.
  [[nodiscard]] at::TensorOptions get_parameter_options() const {
    return at::TensorOptions(precision == Precision::kFp64 ? at::kDouble : at::kFloat).device(device);
  }

  /// The dtype of the convolutional blocks' activations.
  [[nodiscard]] at::ScalarType get_activation_dtype(bool is_training) const {
    return precision == Precision::kBf16 && (is_training || infers_in_bf16)
               ? at::kBFloat16
               : get_parameter_options().dtype().toScalarType();
  }
};

/// Returns `precision`, with "auto" replaced by the default for training, "bf16".
std::string resolve_precision(const std::string& precision);

/// Parses a value of the setting `precision`, which may be "auto". Throws InputError for an unknown `name`.
Precision parse_precision(const std::string& name);

/// Returns "bf16", "fp32" or "fp64".
std::string get_precision_name(Precision precision);

/// Applies a context's thread count and dispatch options to the calling thread until destruction, and makes its GPU
/// current. Every entry point that takes a context, and every worker thread that runs a network, holds one.
class ExecutionGuard {
 public:
  explicit ExecutionGuard(const ExecutionContext& context);

 private:
  ThreadCountGuard thread_count_guard_;
  DispatchGuard dispatch_guard_;
};

/// Returns the message of `error` or, if the GPU is out of memory or has no compiled kernels, a message with the
/// remedy.
std::string format_error_with_hint(const std::exception& error);

}  // namespace sed
