#include "ops/dispatch.h"

#include <array>
#include <utility>

#include "base/format.h"
#include "ops/cpu/simd.h"
#include "runtime/dispatch_options.h"

namespace sed {

void record_fallback(std::string_view operator_name, int64_t channel_count) {
  if (const auto& fallback_log = get_dispatch_options().fallback_log)
    fallback_log->add_entry(format_string("{} ({} channels)", operator_name, channel_count));
}

std::string get_instruction_set_name() {
  constexpr std::array kNames = {"basic", "AVX2", "AVX-512"};
  return kNames.at(std::to_underlying(cpu::get_instruction_set()));
}

OpBackend select_backend(const at::Tensor& x) {
  if (x.scalar_type() == at::kDouble) return OpBackend::kReference;
  const DispatchOptions& options = get_dispatch_options();
  if (x.is_cpu() && !options.emulates_gpu) return OpBackend::kCpu;
  return options.uses_cuda_kernels ? OpBackend::kCuda : OpBackend::kReference;
}

}  // namespace sed
