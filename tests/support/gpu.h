#pragma once

#include <cstring>

#include "distributed/context_setup.h"
#include "runtime/execution_context.h"
#include "runtime/gpu.h"
#include "support/support.h"

// A test with "Gpu" in its name runs on a real GPU in a CUDA build. In other builds it runs on the emulated GPU,
// unless it requires a real one.
#define SKIP_WITHOUT_REAL_GPU() \
  if (get_gpu_count() == 0) GTEST_SKIP() << "needs a GPU and the CUDA build"
#define SKIP_WITHOUT_ANY_GPU() \
  if (is_cuda_build()) SKIP_WITHOUT_REAL_GPU()

namespace sed {

/// Returns the value of run.device for GPU tests.
inline std::string get_test_gpu_name() { return is_cuda_build() ? "cuda" : "emulated"; }

/// Returns the first entry of CUDA_VISIBLE_DEVICES, or "0" if the variable is unset.
inline std::string get_first_visible_gpu() {
  const char* visible_devices = std::getenv("CUDA_VISIBLE_DEVICES");
  return visible_devices != nullptr ? std::string(visible_devices, std::strcspn(visible_devices, ",")) : "0";
}

/// Returns an execution context for the real or emulated GPU.
inline ExecutionContext make_gpu_context(RunSettings settings = {}, const std::string& precision = "fp32") {
  settings.device = get_test_gpu_name();
  return init_execution_context(Communicator(), settings, precision);
}

}  // namespace sed
