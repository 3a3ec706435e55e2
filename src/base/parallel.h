#pragma once

#include <cstddef>
#include <functional>

namespace sed {

/// Calls `function(index)` for each index in [0, count), scheduled dynamically on up to `thread_count` threads.
/// Rethrows the exception of the lowest failing index, so the error does not depend on `thread_count`.
void parallel_for_each_index(size_t count, int thread_count, const std::function<void(size_t)>& function);

}  // namespace sed
