#include "diagnostics/doctor.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/zeros.h>
#include <torch/version.h>

#include <algorithm>

#include "base/stopwatch.h"
#include "distributed/context_setup.h"
#include "distributed/process_group.h"
#include "distributed/topology.h"
#include "models/network.h"
#include "ops/dispatch.h"
#include "ops/op_check.h"
#include "runtime/execution_context.h"
#include "runtime/gpu.h"

namespace sed {
namespace {

std::vector<RankHardware> gather_rank_hardware(const Communicator& world, const ExecutionContext& context) {
  const LocalRankInfo rank_info = get_local_rank_info(world);
  const std::vector<std::string> hostnames = world.all_gather(rank_info.hostname);
  const std::vector<std::string> core_counts = world.all_gather(std::to_string(rank_info.core_count));
  const std::vector<std::string> thread_counts = world.all_gather(std::to_string(at::get_num_threads()));
  const std::vector<std::string> instruction_sets = world.all_gather(get_instruction_set_name());
  const std::vector<std::string> gpus = world.all_gather(context.device.is_cuda() ? describe_gpu(context.device) : "");
  std::vector<RankHardware> ranks;
  ranks.reserve(hostnames.size());
  for (size_t rank = 0; rank < hostnames.size(); ++rank)
    ranks.emplace_back(hostnames[rank], std::stoi(core_counts[rank]), std::stoi(thread_counts[rank]),
                       instruction_sets[rank], gpus[rank]);
  return ranks;
}

/// Returns the named operator checks, with the channel and bin counts of the papers' networks.
std::vector<std::pair<std::string, OpCheck>> make_op_checks() {
  at::manual_seed(0);
  constexpr op_checks::DropoutPoolSpec kStemPooling{0.5, 2, 2};
  constexpr op_checks::DropoutPoolSpec kBlockPooling{0.5, 1, 2};
  return {{"convolution, first", op_checks::make_convolution_with_sums_check({2, 1, 61, 128}, {16, 7})},
          {"convolution, 3x3", op_checks::make_convolution_with_sums_check({2, 64, 37, 16}, {128, 3})},
          {"batch norm", op_checks::make_batch_norm_check({2, 128, 9, 2}, true)},
          {"batch norm, inference", op_checks::make_batch_norm_check({2, 128, 9, 2}, false)},
          {"gate, 16 channels", op_checks::make_gated_linear_check({2, 16, 29, 128}, kStemPooling)},
          {"gate, 32 channels", op_checks::make_gated_linear_check({2, 32, 15, 64}, kStemPooling)},
          {"residual", op_checks::make_materialize_check({2, 64, 37, 32}, Activation::kRelu,
                                                         op_checks::MaterializeTerms::kAffineAndResidual)},
          {"dropout and pooling", op_checks::make_dropout_pool_check({2, 64, 37, 32}, kBlockPooling)},
          {"CBAM", op_checks::make_cbam_check({2, 128, 37, 8}, kBlockPooling)},
          {"selective kernel, bins", op_checks::make_selective_kernel_check({2, 64, 37, 32}, BranchSelection::kBins)},
          {"selective kernel, channels",
           op_checks::make_selective_kernel_check({2, 128, 37, 8}, BranchSelection::kChannels)},
          {"CBAM's 7x7 convolution", op_checks::make_spatial_convolution_check({2, 2, 37, 16}, 7)},
          {"normal noise", op_checks::make_normal_noise_check({2, 61, 128})},
          {"GRU", op_checks::make_gru_check(2, 157, 128)}};
}

const char* get_backend_name(const ExecutionContext& context) {
  return context.is_gpu ? "CUDA kernels" : "fused operators";
}

OpCheckResult::Comparison compare_with_reference(const OpCheck& check, at::ScalarType dtype, at::Device device) {
  const double error = check.compute_error(dtype, device);
  return {error, error <= check.get_tolerance(dtype, device)};
}

/// Compares each operator with its reference implementation on every rank's device, and returns this rank's results.
/// Throws on every rank if any error exceeds its tolerance.
std::vector<OpCheckResult> check_kernels(const Communicator& world, const ExecutionContext& context) {
  std::vector<OpCheckResult> results;
  world.run_and_propagate_errors([&] {
    bool all_passed = true;
    for (const auto& [name, check] : make_op_checks()) {
      OpCheckResult& result = results.emplace_back(name);
      result.fp32 = compare_with_reference(check, at::kFloat, context.device);
      result.bf16 = compare_with_reference(check, at::kBFloat16, context.device);
      all_passed = all_passed && result.fp32.is_within_tolerance && result.bf16.is_within_tolerance;
    }
    if (all_passed) return;
    throw Error(ExitStatus::kFailure,
                format_string("on rank {}, the {} do not all agree with their reference implementations. {}. Errors in "
                              "fp32 and bf16:\n{}",
                              world.rank(), get_backend_name(context),
                              context.is_gpu ? "Set run.cuda_kernels=false"
                                             : "Set precision=fp64, which uses only the reference implementations",
                              format_op_checks(results)));
  });
  return results;
}

/// Runs each network, at the default width, on one short clip, and lists the CUDA operators that fell back.
std::vector<NetworkFallbacks> list_network_fallbacks(ExecutionContext context) {
  std::vector<NetworkFallbacks> fallbacks;
  context.dispatch_options.fallback_log = std::make_shared<FallbackLog>();
  for (const Architecture& architecture : list_architectures()) {
    const std::string name(architecture.name);
    const Network network(
        {.features = {.bands = architecture.mel_bin_count}, .model = {.network = name}, .classes = {"a"}}, context);
    std::ignore =
        network.predict_frame_scores(at::zeros({1, 8, architecture.mel_bin_count}, context.get_parameter_options()));
    fallbacks.emplace_back(name, context.dispatch_options.fallback_log->take_entries());
  }
  return fallbacks;
}

/// Verifies and times an all-reduce. `pattern` holds small integers, whose sums are exact in any order.
AllReduceTiming check_all_reduce(const Communicator& world, const ProcessGroup& group, const at::Tensor& pattern,
                                 const char* description) {
  constexpr int kRoundCount = 21;
  const at::Tensor expected = pattern * world.size() + world.size() * (world.size() - 1) / 2;
  std::vector<double> round_seconds;
  for (int round = 0; round < kRoundCount; ++round) {
    const at::Tensor values = pattern + world.rank();
    std::ignore = world.all_reduce_any(values[0].item<double>() < 0);  // a barrier
    const Stopwatch stopwatch;
    const Watchdog::Guard timeout_guard = group.arm_watchdog();
    group.all_reduce(values);
    std::ignore = values[0].item();  // waits for the device
    round_seconds.push_back(stopwatch.get_elapsed_seconds());
    if (world.all_reduce_any(!values.equal(expected)))
      throw CollectiveError(ExitStatus::kFailure,
                            format_string("the all-reduce of {} returned incorrect sums", description));
  }
  std::ranges::sort(round_seconds);
  return {description, pattern.nbytes(), round_seconds[kRoundCount / 2]};
}

}  // namespace

std::string format_op_checks(const std::vector<OpCheckResult>& results) {
  std::string table;
  for (const OpCheckResult& result : results) {
    table += format_string("  {:<30}", result.name);
    for (const auto& [error, is_within_tolerance] : {result.fp32, result.bf16})
      table += format_string("{:>10.1e}{}", error, is_within_tolerance ? "" : " WRONG");
    table += '\n';
  }
  return table;
}

DoctorResult run_doctor(const Communicator& world, const ExecutionContext& context) {
  const ExecutionGuard execution_guard(context);
  DoctorResult result{.torch_version = TORCH_VERSION,
                      .mpi_version = get_mpi_version(),
                      .backend_name = get_backend_name(context),
                      .uses_nccl = context.uses_nccl};
  result.ranks = gather_rank_hardware(world, context);
  result.op_checks = check_kernels(world, context);
  if (context.is_gpu) result.fallbacks = list_network_fallbacks(context);
  if (world.size() == 1) return result;

  const ProcessGroup group = make_world_group(world, context);
  const auto make_pattern = [&](int64_t element_count) {
    return at::arange(element_count, context.get_parameter_options()).remainder(101);
  };
  result.all_reduces.push_back(
      check_all_reduce(world, group, make_pattern(256).to(at::kDouble), "a batch norm's statistics"));
  result.all_reduces.push_back(check_all_reduce(world, group, make_pattern(1'710'791), "the RCRNN's gradients"));
  return result;
}

}  // namespace sed
