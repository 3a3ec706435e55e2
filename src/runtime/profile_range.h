#pragma once

// gpu_cuda.cpp defines the members in a CUDA build, and gpu_none.cpp otherwise.
namespace sed {

/// An NVTX range that lasts as long as this object. It costs nanoseconds unless a profiler is attached.
class ProfileRange {
 public:
  explicit ProfileRange(const char* name);
  ProfileRange(const ProfileRange&) = delete;
  ProfileRange& operator=(const ProfileRange&) = delete;
  ~ProfileRange();  // NOLINT(*-trivially-destructible): it is not trivial in a CUDA build
};

}  // namespace sed
