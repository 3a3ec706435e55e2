#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "base/json.h"
#include "config/settings.h"
#include "distributed/communicator.h"
#include "runtime/execution_context.h"

namespace sed {

struct BenchmarkOptions {
  std::string network = "rcrnn";
  std::string task = "mean_teacher";  // "mean_teacher", "stage2" or "inference"
  RunSettings run;
  int64_t batch_size = 24;    // clips per step, over all ranks
  int64_t frame_count = 628;  // input frames per clip
  int64_t width = 128;        // model.width
  int64_t step_count = 5;     // timed samples: one step each on a CPU, 20 on a GPU
};

struct BenchmarkResult {
  BenchmarkOptions options;
  Precision precision{};
  std::string device_name;
  int rank_count = 0;
  int thread_count = 0;
  int64_t collectives_per_step = 0;
  int64_t reduced_bytes_per_step = 0;
  std::set<std::string> fallbacks;  // CUDA operators that fell back to LibTorch's
  double clips_per_second = 0;      // the total over all ranks or jobs
};

void to_json(Json& json, const BenchmarkResult& result);

/// Times the training or inference step on random clips. A collective.
BenchmarkResult run_benchmark(const Communicator& world, ExecutionContext context, const BenchmarkOptions& options);

}  // namespace sed
