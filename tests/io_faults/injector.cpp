// Interposes the C library's functions that read files, so that faults also reach libsndfile, HDF5 and libstdc++.
#include "io_faults/injector.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <ctime>
#include <map>
#include <mutex>
#include <sstream>
#include <utility>

namespace sed {
namespace {

constexpr const char* kFaultVariable = "SED_IO_FAULT";

std::atomic<bool> is_active = false;  // other libraries' initializers call in before `state` is constructed

struct InjectorState {
  std::mutex mutex;
  IoFault fault;
  std::map<std::pair<std::string, IoCall>, int64_t> call_counts;
  int64_t failure_count = 0;

  InjectorState() {
    const char* value = std::getenv(kFaultVariable);
    if (value == nullptr) return;
    int call = 0;
    std::istringstream(value) >> fault.path_substring >> fault.error_number >> fault.first_call_index >>
        fault.call_count >> call;
    fault.call = static_cast<IoCall>(call);
    is_active = true;
  }
  InjectorState(const InjectorState&) = delete;
  InjectorState& operator=(const InjectorState&) = delete;
  ~InjectorState() { is_active = false; }
} state;  // NOLINT(*-throwing-static-initialization): a preloaded library has no other entry point

/// Returns true, and sets errno, if this call must fail.
bool inject_failure(IoCall call, const char* path) {
  if (!is_active) return false;
  const std::scoped_lock lock(state.mutex);
  const IoFault& fault = state.fault;
  if ((fault.call != IoCall::kAny && fault.call != call) || !std::string_view(path).contains(fault.path_substring)) {
    return false;
  }
  const int64_t call_index = state.call_counts[{path, call}]++;
  if (call_index < fault.first_call_index || call_index - fault.first_call_index >= fault.call_count) return false;
  ++state.failure_count;
  errno = fault.error_number;
  return true;
}

bool inject_failure(IoCall call, int descriptor) {
  if (!is_active) return false;
  std::array<char, 4096> path{};
  const std::string link = "/proc/self/fd/" + std::to_string(descriptor);
  return ::readlink(link.c_str(), path.data(), path.size() - 1) > 0 && inject_failure(call, path.data());
}

/// `target` is a path or a descriptor, and is the system call's first argument.
int64_t forward_call(IoCall call, int64_t syscall_number, auto target, auto... arguments) {
  return inject_failure(call, target) ? -1 : ::syscall(syscall_number, target, arguments...);
}

}  // namespace

ScopedIoFault::ScopedIoFault(const IoFault& fault) {
  const std::scoped_lock lock(state.mutex);
  state.fault = fault;
  state.call_counts.clear();
  state.failure_count = 0;
  is_active = true;
}

ScopedIoFault::~ScopedIoFault() { is_active = false; }

int64_t get_injected_failure_count() {
  const std::scoped_lock lock(state.mutex);
  return state.failure_count;
}

std::string format_fault_variable(const IoFault& fault) {
  std::ostringstream text;
  text << kFaultVariable << '=' << fault.path_substring << ' ' << fault.error_number << ' ' << fault.first_call_index
       << ' ' << fault.call_count << ' ' << static_cast<int>(fault.call);
  return text.str();
}

// The assembler names avoid conflicts with the C library's declarations. Libraries built for glibc before 2.33 call
// __xstat and __fxstat. On x86-64 a result of type int is the low half of the int64_t.
// NOLINTBEGIN(misc-use-internal-linkage)
#define SED_INTERPOSE(name, symbol, parameters)                           \
  [[gnu::visibility("default")]] int64_t name parameters __asm__(symbol); \
  int64_t name parameters

SED_INTERPOSE(intercept_open, "open", (const char* path, int flags, int mode)) {
  if ((flags & O_ACCMODE) != O_RDONLY) return ::syscall(SYS_open, path, flags, mode);
  return forward_call(IoCall::kOpen, SYS_open, path, flags);
}
SED_INTERPOSE(intercept_open64, "open64", (const char* path, int flags, int mode)) {
  return intercept_open(path, flags, mode);
}
SED_INTERPOSE(intercept_read, "read", (int descriptor, void* buffer, size_t size)) {
  return forward_call(IoCall::kRead, SYS_read, descriptor, buffer, size);
}
SED_INTERPOSE(intercept_pread, "pread", (int descriptor, void* buffer, size_t size, off_t offset)) {
  return forward_call(IoCall::kRead, SYS_pread64, descriptor, buffer, size, offset);
}
SED_INTERPOSE(intercept_pread64, "pread64", (int descriptor, void* buffer, size_t size, off_t offset)) {
  return intercept_pread(descriptor, buffer, size, offset);
}
SED_INTERPOSE(intercept_access, "access", (const char* path, int mode)) {
  return forward_call(IoCall::kStat, SYS_access, path, mode);
}
SED_INTERPOSE(intercept_stat, "stat", (const char* path, void* attributes)) {
  return forward_call(IoCall::kStat, SYS_stat, path, attributes);
}
SED_INTERPOSE(intercept_xstat, "__xstat", (int, const char* path, void* attributes)) {
  return intercept_stat(path, attributes);
}
SED_INTERPOSE(intercept_xstat64, "__xstat64", (int, const char* path, void* attributes)) {
  return intercept_stat(path, attributes);
}
SED_INTERPOSE(intercept_fstat, "fstat", (int descriptor, void* attributes)) {
  return forward_call(IoCall::kStat, SYS_fstat, descriptor, attributes);
}
SED_INTERPOSE(intercept_fxstat, "__fxstat", (int, int descriptor, void* attributes)) {
  return intercept_fstat(descriptor, attributes);
}
SED_INTERPOSE(intercept_fxstat64, "__fxstat64", (int, int descriptor, void* attributes)) {
  return intercept_fstat(descriptor, attributes);
}
SED_INTERPOSE(intercept_nanosleep, "nanosleep", (const timespec* duration, timespec* remaining)) {
  constexpr timespec kShortDuration{.tv_sec = 0, .tv_nsec = 100'000};
  return ::syscall(SYS_nanosleep, is_active ? &kShortDuration : duration, remaining);
}

[[gnu::visibility("default")]] dirent* intercept_readdir(DIR* directory) __asm__("readdir");
dirent* intercept_readdir(DIR* directory) {
  static const auto next_readdir = reinterpret_cast<dirent* (*)(DIR*)>(::dlsym(RTLD_NEXT, "readdir"));
  return inject_failure(IoCall::kReadDirectory, ::dirfd(directory)) ? nullptr : next_readdir(directory);
}
[[gnu::visibility("default")]] dirent* intercept_readdir64(DIR* directory) __asm__("readdir64");
dirent* intercept_readdir64(DIR* directory) { return intercept_readdir(directory); }
// NOLINTEND(misc-use-internal-linkage)

}  // namespace sed
