#pragma once

#include <filesystem>

#include "base/backoff.h"
#include "base/error.h"

namespace sed {

/// Throws the exception that `retry_io` handles if `error_number` (an errno value) is transient. Otherwise returns.
inline void throw_if_transient(int error_number) {
  if (!is_transient_io_error(error_number)) return;
  throw std::filesystem::filesystem_error("transient I/O error", {error_number, std::generic_category()});
}

/// Returns `operation()`, calling it again with a backoff while it throws a `filesystem_error` with a transient code.
/// Throws a DiskError that names `path` after the last attempt, about 3 s after the first.
///
/// `operation` must be idempotent and must open `path` itself, because a stale file handle stays stale.
template <class Operation>
auto retry_io(const std::filesystem::path& path, const Operation& operation) {
  constexpr int kMaxAttemptCount = 6;
  Backoff backoff(/*initial_seconds=*/0.1, /*max_seconds=*/2);
  for (int attempt = 1;; ++attempt) {
    try {
      return operation();
    } catch (const std::filesystem::filesystem_error& error) {
      if (!is_transient_io_error(error.code().value())) throw;
      if (attempt == kMaxAttemptCount) {
        throw DiskError(
            format_string("cannot access {} after {} attempts: {}. Check the file system, then run the same "
                          "command again",
                          path.string(), attempt, error.code().message()));
      }
    }
    backoff.wait();
  }
}

}  // namespace sed
