#pragma once

#include <cstdint>
#include <string>

namespace sed {

enum class IoCall : uint8_t { kAny, kOpen, kStat, kRead, kReadDirectory };

/// Selects the C library calls that fail. Calls are counted separately for each path and each IoCall.
struct IoFault {
  std::string path_substring;  // without spaces
  int error_number = 0;
  int64_t first_call_index = 0;
  int64_t call_count = 1;
  IoCall call = IoCall::kAny;
};

/// Injects a fault into this process during its lifetime, and shortens sleeps so that retries take little time.
class [[gnu::visibility("default")]] ScopedIoFault {
 public:
  explicit ScopedIoFault(const IoFault& fault);
  ScopedIoFault(const ScopedIoFault&) = delete;
  ScopedIoFault& operator=(const ScopedIoFault&) = delete;
  ~ScopedIoFault();
};

/// Returns the number of calls that the latest fault has made fail.
[[gnu::visibility("default")]] int64_t get_injected_failure_count();

/// Returns the "NAME=VALUE" that injects `fault` into a process that has this library in LD_PRELOAD.
[[gnu::visibility("default")]] std::string format_fault_variable(const IoFault& fault);

}  // namespace sed
