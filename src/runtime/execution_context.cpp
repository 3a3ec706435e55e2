#include "runtime/execution_context.h"

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/gpu.h"

namespace sed {
namespace {

constexpr std::array<std::string_view, 3> kPrecisionNames = {"bf16", "fp32", "fp64"};  // indexed by Precision

}  // namespace

std::string resolve_precision(const std::string& precision) { return precision == "auto" ? "bf16" : precision; }

Precision parse_precision(const std::string& name) {
  const auto index = std::ranges::find(kPrecisionNames, resolve_precision(name)) - kPrecisionNames.begin();
  if (index == std::ssize(kPrecisionNames))
    throw InputError("precision must be one of auto, bf16, fp32, fp64, got '{}'", name);
  return static_cast<Precision>(index);
}

std::string get_precision_name(Precision precision) {
  return std::string(kPrecisionNames.at(std::to_underlying(precision)));
}

ExecutionGuard::ExecutionGuard(const ExecutionContext& context)
    : thread_count_guard_(context.thread_count), dispatch_guard_(context.dispatch_options) {
  if (context.device.is_cuda()) set_current_gpu(context.device.index());
}

std::string format_error_with_hint(const std::exception& error) {
  const auto* torch_error = dynamic_cast<const c10::Error*>(&error);
  const std::string message = torch_error != nullptr ? torch_error->what_without_backtrace() : "";
  if (message.contains("no kernel image")) {
    return "this build has no kernels for this GPU. Remove build-cuda, and build with TORCH_CUDA_ARCH_LIST set to what "
           "`nvidia-smi --query-gpu=compute_cap --format=csv` prints";
  }
  // LibTorch's allocator, the CUDA runtime, cuBLAS and cuDNN word an allocation failure differently.
  if (!message.contains("out of memory") && !message.contains("_ALLOC")) return error.what();
  return "the GPU is out of memory. Check with nvidia-smi whether another process is using it. Otherwise resume with "
         "--set run.resident=false, a lower run.jobs_per_rank or more GPUs, none of which changes the experiment, or "
         "start a new run with a smaller batch or model. " +
         message.substr(0, message.find('\n'));
}

}  // namespace sed
