#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <string>

namespace sed {

/// The CUDA operators that ran their reference implementations, each as "gate (24 channels)". Thread-safe.
class FallbackLog {
 public:
  void add_entry(std::string entry);

  /// Returns the entries, and clears the log.
  std::set<std::string> take_entries();

 private:
  std::mutex mutex_;
  std::set<std::string> entries_;
};

/// The options by which operators select their kernels.
struct DispatchOptions {
  bool emulates_gpu = false;  // CPU tensors are dispatched as if they were CUDA tensors
  bool uses_cuda_kernels = false;
  std::shared_ptr<FallbackLog> fallback_log;  // if null, fallbacks are not recorded
};

/// Returns the options of the calling thread's innermost `DispatchGuard`, or the defaults if it has none.
const DispatchOptions& get_dispatch_options();

/// Sets the calling thread's dispatch options, and restores them on destruction, as `at::NoGradGuard` does for the grad
/// mode. An operator's backward function runs with the options of its forward pass, on any thread.
class DispatchGuard {
 public:
  explicit DispatchGuard(DispatchOptions options);
  DispatchGuard(const DispatchGuard&) = delete;
  DispatchGuard& operator=(const DispatchGuard&) = delete;
  ~DispatchGuard();

 private:
  DispatchOptions previous_options_;
};

}  // namespace sed
