#include "runtime/thread_count_guard.h"

#include <ATen/Parallel.h>
#include <dlfcn.h>
#include <omp.h>

namespace sed {
namespace {

/// Sets MKL's thread count for the calling thread, and returns the previous one. 0 selects MKL's process-wide count.
/// The function is looked up at run time, because not every build of LibTorch has MKL.
int exchange_mkl_thread_count(int thread_count) {
  static const auto set_local_count =
      reinterpret_cast<int (*)(int)>(::dlsym(RTLD_DEFAULT, "MKL_Set_Num_Threads_Local"));
  return set_local_count != nullptr ? set_local_count(thread_count) : 0;
}

}  // namespace

// A thread's first `at::parallel_for` overwrites its counts with the process-wide one. LibTorch and this binary each
// have a thread-local flag for that, so both are set here first: by `get_num_threads` and `lazy_init_num_threads`.
ThreadCountGuard::ThreadCountGuard(int thread_count) : previous_openmp_count_(at::get_num_threads()) {
  at::internal::lazy_init_num_threads();
  if (thread_count == 0) thread_count = previous_openmp_count_;
  omp_set_num_threads(thread_count);
  previous_mkl_count_ = exchange_mkl_thread_count(thread_count);
}

ThreadCountGuard::~ThreadCountGuard() {
  omp_set_num_threads(previous_openmp_count_);
  exchange_mkl_thread_count(previous_mkl_count_);
}

}  // namespace sed
