#include "experiment/file_lease.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <sstream>

#include "base/backoff.h"
#include "base/error.h"
#include "base/io_retry.h"
#include "base/process.h"

namespace sed {
namespace {

// A lease file has four space-separated fields: the state (kHeld or kFree), the host name, the process ID, and the
// process identity.
constexpr std::string_view kHeld = "held";
constexpr std::string_view kFree = "free";
constexpr int kHeartbeatsPerTimeout = 12;
constexpr size_t kMaxLeaseFileBytes = 4096;

int64_t parse_generation(const fs::path& lease_path) {
  return std::strtoll(lease_path.filename().c_str(), nullptr, 10);
}

int64_t find_latest_generation(const fs::path& directory) {
  int64_t latest_generation = 0;
  for (const fs::path& entry : list_directory(directory))
    latest_generation = std::max(latest_generation, parse_generation(entry));
  return latest_generation;
}

/// Returns an empty string if the file was removed, or is private to another user.
std::string read_lease_file(const fs::path& path) {
  try {
    return InputFile(path).read_range(0, kMaxLeaseFileBytes);
  } catch (const InputError&) {
    return "";
  }
}

/// Exits the process unless the lease file `path`, open as `descriptor`, still exists.
void exit_if_lease_lost(const fs::path& path, int descriptor) {
  const auto is_removed = [&] {
    struct stat attributes{};
    if (::fstat(descriptor, &attributes) == 0) return attributes.st_nlink == 0;
    const int error_number = errno;
    if (error_number == ESTALE && !fs::exists(path)) return true;
    throw_if_transient(error_number);
    return false;
  };
  try {
    if (!retry_io(path, is_removed)) return;
  } catch (const std::exception& error) {
    exit_with_error(error.what());
  }
  exit_with_error(format_string(
      "lease file {} was removed: the lease expired and another process acquired it, or the run directory was deleted",
      path.string()));
}

struct LeaseHolder {
  int64_t generation = 0;
  std::string state, host, process_id, identity;
  fs::file_time_type heartbeat_time;

  // A transient error must not look like an expired lease. ESTALE may mean that the file has a successor, so each
  // attempt lists the directory again.
  explicit LeaseHolder(const fs::path& directory) {
    retry_io(directory, [&] {
      state = host = process_id = identity = "";
      generation = find_latest_generation(directory);
      const fs::path lease_path = directory / std::to_string(generation);
      std::istringstream(read_lease_file(lease_path)) >> state >> host >> process_id >> identity;
      std::error_code error;  // if a later holder removed the file, creating the next generation fails
      heartbeat_time = fs::last_write_time(lease_path, error);
      throw_if_transient(error.value());
    });
  }

  [[nodiscard]] bool is_local() const { return identity.starts_with(get_pid_namespace_id()); }

  [[nodiscard]] bool is_possibly_alive(std::chrono::milliseconds timeout) const {
    if (generation == 0 || state == kFree) return false;
    return is_local() ? get_process_identity(process_id) == identity
                      : heartbeat_time > fs::file_time_type::clock::now() - timeout;
  }
};

}  // namespace

std::unique_ptr<FileLease> FileLease::try_acquire(const fs::path& directory, std::chrono::milliseconds timeout) {
  ensure_directory(directory);
  const LeaseHolder previous_holder(directory);
  if (previous_holder.is_possibly_alive(timeout)) return nullptr;

  const int64_t generation = previous_holder.generation + 1;
  const fs::path lease_path = directory / std::to_string(generation);
  const std::string process_id = std::to_string(::getpid());
  const std::string contents =
      format_string("{} {} {} {}\n", kHeld, get_host_name(), process_id, get_process_identity(process_id));
  const int descriptor = ::open(lease_path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0 && errno == EEXIST) return nullptr;
  if (descriptor < 0) throw_write_error(lease_path);
  std::unique_ptr<FileLease> lease(new FileLease(lease_path, descriptor, timeout));
  if (::write(descriptor, contents.data(), contents.size()) < 0 || ::fsync(descriptor) != 0)
    throw_write_error(lease_path);

  // Since `previous_holder` was read, other processes may have created and removed a file of this generation.
  if (find_latest_generation(directory) != generation) return nullptr;
  std::error_code ignored;
  for (const fs::path& entry : list_directory(directory)) {
    if (parse_generation(entry) < generation) fs::remove(entry, ignored);
  }
  return lease;
}

std::unique_ptr<FileLease> FileLease::acquire_unless_alive(const fs::path& directory,
                                                           std::chrono::milliseconds timeout) {
  ensure_directory(directory);
  const LeaseHolder initial_holder(directory);
  const double heartbeat_seconds = std::chrono::duration<double>(timeout).count() / kHeartbeatsPerTimeout;
  Backoff backoff(/*initial_seconds=*/0.1, /*max_seconds=*/heartbeat_seconds);
  while (true) {
    if (auto lease = try_acquire(directory, timeout)) return lease;
    const LeaseHolder current_holder(directory);
    if (current_holder.is_possibly_alive(timeout) &&
        (current_holder.is_local() || current_holder.heartbeat_time != initial_holder.heartbeat_time))
      return nullptr;
    backoff.wait();
  }
}

bool FileLease::is_held(const fs::path& directory) {
  return path_exists(directory) && LeaseHolder(directory).is_possibly_alive(kDefaultTimeout);
}

std::string FileLease::describe_holder(const fs::path& directory) {
  const LeaseHolder holder(directory);
  return format_string("process {} on {}", holder.process_id, holder.host);
}

FileLease::FileLease(const fs::path& path, int descriptor, std::chrono::milliseconds timeout)
    : file_(descriptor), heartbeat_([path, descriptor, timeout](const std::stop_token& stop) {
        std::mutex mutex;
        std::condition_variable_any stop_condition;
        std::unique_lock lock(mutex);
        while (!stop_condition.wait_for(lock, stop, timeout / kHeartbeatsPerTimeout,
                                        [&] { return stop.stop_requested(); })) {
          exit_if_lease_lost(path, descriptor);
          ::futimens(descriptor, nullptr);
        }
      }) {}

// If the write fails, the lease expires when this process exits.
FileLease::~FileLease() { std::ignore = ::pwrite(file_.get(), kFree.data(), kFree.size(), 0); }

}  // namespace sed
