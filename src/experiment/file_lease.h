#pragma once

#include <chrono>
#include <memory>
#include <thread>

#include "base/files.h"

namespace sed {

/// An exclusive lease on one piece of work, among all processes that share a directory.
///
/// It uses no file locks, which many cluster file systems lack. Each acquisition creates a file named by the next
/// generation number, and the creator of the latest generation holds the lease. A local holder is alive while its
/// process exists. A remote holder updates its file's modification time as a heartbeat, and loses the lease after
/// `timeout` without one. A holder that finds its lease lost exits, so that there are never two writers.
class FileLease {
 public:
  static constexpr std::chrono::milliseconds kDefaultTimeout = std::chrono::seconds(60);

  /// Returns null, without waiting, if the current holder may be alive.
  static std::unique_ptr<FileLease> try_acquire(const fs::path& directory,
                                                std::chrono::milliseconds timeout = kDefaultTimeout);

  /// Returns null only if the current holder is certainly alive. Waits up to `timeout` for a remote holder's heartbeat.
  static std::unique_ptr<FileLease> acquire_unless_alive(const fs::path& directory,
                                                         std::chrono::milliseconds timeout = kDefaultTimeout);

  /// Whether the lease has a holder that may be alive.
  static bool is_held(const fs::path& directory);

  /// Returns the holder's process ID and host name, for messages.
  static std::string describe_holder(const fs::path& directory);

  FileLease(const FileLease&) = delete;
  FileLease& operator=(const FileLease&) = delete;
  ~FileLease();

 private:
  FileLease(const fs::path& path, int descriptor, std::chrono::milliseconds timeout);

  FileDescriptor file_;
  std::jthread heartbeat_;
};

}  // namespace sed
