#include "base/parallel.h"

#include <atomic>
#include <exception>
#include <thread>
#include <vector>

namespace sed {

void parallel_for_each_index(size_t count, int thread_count, const std::function<void(size_t)>& function) {
  std::vector<std::exception_ptr> errors(count);
  std::atomic<size_t> next_index = 0;
  const auto run_worker = [&] {
    for (size_t index = next_index++; index < count; index = next_index++) {
      try {
        function(index);
      } catch (...) {
        errors[index] = std::current_exception();
        next_index = count;
      }
    }
  };
  {
    std::vector<std::jthread> workers;
    while (std::ssize(workers) + 1 < thread_count && workers.size() + 1 < count) workers.emplace_back(run_worker);
    run_worker();
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace sed
