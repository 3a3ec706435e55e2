#pragma once

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <tuple>

#include "base/format.h"

namespace sed {

/// Process exit statuses of sed_dist and sed_preprocess.
enum class ExitStatus : uint8_t {
  kSuccess = 0,
  kFailure = 1,
  kInvalidInput = 2,
  kInterrupted = 75,  // EX_TEMPFAIL: progress is saved, and the same command resumes
};

/// An error with a user-facing message and the exit status that it causes.
class Error : public std::runtime_error {
 public:
  Error(ExitStatus status, const std::string& message) : std::runtime_error(message), status_(status) {}
  [[nodiscard]] ExitStatus get_status() const { return status_; }

 private:
  ExitStatus status_;
};

/// Invalid user input. The message names the location, the value found, the value expected, and what to do.
class InputError : public Error {
 public:
  template <class... Args>
  explicit InputError(std::format_string<const Args&...> format, const Args&... args)
      : Error(ExitStatus::kInvalidInput, format_string(format, args...)) {}
};

/// A stored file fails its integrity checks. Callers that can regenerate the file, or have an older copy, catch this.
class CorruptFileError : public InputError {
 public:
  CorruptFileError(const std::string& path, const std::string& reason)
      : InputError("{} is corrupt: {}", path, reason) {}
};

/// A file system failure, such as a full disk. It does not imply that the input or the data being written is invalid.
class DiskError : public Error {
 public:
  explicit DiskError(const std::string& message) : Error(ExitStatus::kFailure, message) {}
};

/// An error that every rank throws at the same point, so that one rank prints it and all ranks shut down cleanly.
class CollectiveError : public Error {
 public:
  using Error::Error;
};

/// Returns the error that all ranks throw after they have agreed to stop and have saved their progress.
inline CollectiveError make_interrupted_error() {
  return {ExitStatus::kInterrupted, "stopped on request. Progress is saved: run the same command to resume"};
}

/// Whether `error_number` (an errno value) is one that a shared file system returns during an outage, or after another
/// host has replaced a file. It says nothing about the file's contents.
inline bool is_transient_io_error(int error_number) {
  return error_number == EIO || error_number == ESTALE || error_number == ETIMEDOUT;
}

inline ExitStatus get_exit_status(const std::exception& exception) {
  const auto* error = dynamic_cast<const Error*>(&exception);
  if (error != nullptr) return error->get_status();
  const auto* filesystem_error = dynamic_cast<const std::filesystem::filesystem_error*>(&exception);
  if (filesystem_error == nullptr) return ExitStatus::kFailure;
  const int error_number = filesystem_error->code().value();
  return is_transient_io_error(error_number) || error_number == ENOSPC || error_number == EDQUOT
             ? ExitStatus::kFailure
             : ExitStatus::kInvalidInput;
}

/// Prints `message` and exits without unwinding. Callable from any thread, for when continuing could corrupt data or
/// the main thread is blocked.
[[noreturn]] inline void exit_with_error(const std::string& message) {
  std::ignore = std::fputs(("error: " + message + '\n').c_str(), stderr);
  std::_Exit(static_cast<int>(ExitStatus::kFailure));
}

}  // namespace sed
