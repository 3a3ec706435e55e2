#include "distributed/context_setup.h"

#include <cstdlib>

#include "base/json.h"
#include "distributed/topology.h"
#include "runtime/gpu.h"

namespace sed {

namespace {

/// Returns the intra-op thread count. LibTorch's default under mpirun is one thread.
int choose_thread_count(const RunSettings& settings, const LocalRankInfo& rank_info) {
  if (settings.threads > 0) return static_cast<int>(settings.threads);
  const char* omp_num_threads = std::getenv("OMP_NUM_THREADS");
  const auto thread_count = omp_num_threads != nullptr ? std::strtol(omp_num_threads, nullptr, 10) : 0;
  return thread_count > 0 ? static_cast<int>(thread_count) : rank_info.core_count;
}

/// Assigns a GPU to this rank, and records it in `context`. A collective.
void select_gpu(ExecutionContext& context, const Communicator& world, const RunSettings& settings,
                const LocalRankInfo& rank_info) {
  Json local_uuids;
  world.run_and_propagate_errors([&] { local_uuids = list_gpu_uuids(); });
  std::vector<std::vector<std::string>> uuids_by_rank;
  for (const std::string& text : world.all_gather(local_uuids.dump())) uuids_by_rank.push_back(Json::parse(text));
  world.run_and_propagate_errors([&] {
    const GpuAssignment assignment =
        assign_gpu(uuids_by_rank, world.rank(), settings.ranks_per_gpu, rank_info.hostname);
    context.device = set_current_gpu(assignment.device_index);
    context.max_device_cache_bytes = get_gpu_free_bytes() / assignment.rank_count / 2;
    context.is_any_gpu_shared = assignment.is_any_gpu_shared;
  });
}

}  // namespace

ExecutionContext init_execution_context(const Communicator& world, const RunSettings& settings,
                                        const std::string& precision) {
  const LocalRankInfo rank_info = get_local_rank_info(world);
  ExecutionContext context{.precision = parse_precision(precision),
                           .infers_in_bf16 = precision == "bf16",
                           .thread_count = choose_thread_count(settings, rank_info)};
  int visible_gpu_count = 0;
  if (settings.device == "auto") world.run_and_propagate_errors([&] { visible_gpu_count = get_gpu_count(); });
  const bool is_emulated = settings.device == "emulated";
  if (is_emulated) {
    if (is_cuda_build())
      throw CollectiveError(ExitStatus::kInvalidInput,
                            "only a build without CUDA can emulate a GPU. Set run.device or --device to cuda or cpu");
    context.max_device_cache_bytes = 1e9;
  } else if (settings.device == "cuda" || (settings.device == "auto" && world.all_reduce_any(visible_gpu_count > 0))) {
    select_gpu(context, world, settings, rank_info);
    // Ranks that share a GPU are time-sliced, and NCCL's kernels would spend their slices spinning on each other.
    const bool prefers_nccl = world.size() > 1 && !context.is_any_gpu_shared;
    context.uses_nccl = settings.gpu_sums == "nccl" || (settings.gpu_sums == "auto" && prefers_nccl);
  }
  context.is_gpu = is_emulated || context.device.is_cuda();
  context.uses_cuda_graphs = context.is_gpu && settings.cuda_graphs;
  if (!settings.resident) context.max_device_cache_bytes = 0;
  context.dispatch_options = {.emulates_gpu = is_emulated, .uses_cuda_kernels = settings.cuda_kernels};
  return context;
}

ProcessGroup make_world_group(const Communicator& world, const ExecutionContext& context) {
  return ProcessGroup(
      world, context.uses_nccl ? init_nccl_backend(world, context.device, context.is_any_gpu_shared) : NcclBackend());
}

}  // namespace sed
