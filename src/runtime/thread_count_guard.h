#pragma once

namespace sed {

/// Sets the calling thread's intra-op thread count, and restores it on destruction. Unlike `at::set_num_threads`, it
/// does not change the process-wide count with which other threads start.
class ThreadCountGuard {
 public:
  /// A `thread_count` of 0 keeps the calling thread's count.
  explicit ThreadCountGuard(int thread_count);
  ThreadCountGuard(const ThreadCountGuard&) = delete;
  ThreadCountGuard& operator=(const ThreadCountGuard&) = delete;
  ~ThreadCountGuard();

 private:
  int previous_openmp_count_;
  int previous_mkl_count_ = 0;
};

}  // namespace sed
