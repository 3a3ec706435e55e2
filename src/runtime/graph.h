#pragma once

#include <functional>

// graph_cuda.cpp defines these in a CUDA build, and graph_emulated.cpp otherwise.
namespace sed {

/// Captures `function` as a graph, runs it once, and returns a function that replays its device operations on the same
/// memory. A replay runs no host code, so `function` must not read device values on the host, or use host values that
/// change. A thread's graphs share one memory pool, and only that thread may replay them. Only one thread may capture
/// at a time.
std::function<void()> capture_graph(const std::function<void()>& function);

/// Runs `function`, and adds it to any graph that is being captured. For operations that bypass LibTorch's dispatcher,
/// such as a custom kernel or an all-reduce.
void run_as_graph_node(const std::function<void()>& function);

}  // namespace sed
