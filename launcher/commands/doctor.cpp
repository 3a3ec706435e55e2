#include "diagnostics/doctor.h"

#include "base/text.h"
#include "base/version.h"
#include "commands/commands.h"
#include "commands/options.h"

namespace sed {
namespace {

std::string format_rank_table(const std::vector<RankHardware>& ranks) {
  std::string table = format_string("rank  {:<20}{:>6}{:>9}  {:<9}GPU\n", "host", "cores", "threads", "vectors");
  for (int rank = 0; const RankHardware& hardware : ranks) {
    table += format_string("{:>4}  {:<20}{:>6}{:>9}  {:<9}{}\n", rank++, hardware.hostname, hardware.core_count,
                           hardware.thread_count, hardware.instruction_set,
                           hardware.gpu_description.empty() ? "none" : hardware.gpu_description);
  }
  return table;
}

std::string format_fallback_table(const std::vector<NetworkFallbacks>& fallbacks) {
  if (fallbacks.empty()) return "";
  std::string table =
      format_string("\nCUDA operators that fall back to LibTorch's, at model.width={}:\n", ModelSettings().width);
  for (const auto& [network, operators] : fallbacks)
    table += format_string("  {:<18}{}\n", network,
                           operators.empty() ? "none" : join({operators.begin(), operators.end()}, ", "));
  return table;
}

std::string format_all_reduce_table(const DoctorResult& result) {
  if (result.all_reduces.empty())
    return "\nSkipped the all-reduce check, because there is only one rank. Run under mpirun to include it.\n";
  std::string table =
      format_string("\nAll-reduce over {} returns correct sums. Median times:\n", result.uses_nccl ? "NCCL" : "MPI");
  for (const auto& [description, byte_count, median_seconds] : result.all_reduces)
    table += format_string("  {:<34}{:>9} bytes {:>9.3f} ms\n", description, byte_count, 1000 * median_seconds);
  return table;
}

std::string format_doctor_result(const DoctorResult& result) {
  std::string text =
      format_string("sed_dist {}, LibTorch {}, {}\n\n", kVersion, result.torch_version, result.mpi_version);
  text += format_rank_table(result.ranks);
  text += format_string(
      "\nThe {} agree with their reference implementations. Maximum relative errors in fp32 and bf16:\n{}",
      result.backend_name, format_op_checks(result.op_checks));
  return text + format_fallback_table(result.fallbacks) + format_all_reduce_table(result);
}

}  // namespace

void add_doctor_command(CLI::App& app, Communicator& world) {
  CLI::App& command =
      *app.add_subcommand("doctor", "List each rank's host, cores and GPU, and test its kernels and an all-reduce");
  const auto device = std::make_shared<std::string>("auto");
  add_device_option(command, *device);
  command.callback([&world, device] {
    const RunSettings settings{.device = *device, .cuda_kernels = true};
    print_result(world, format_doctor_result(run_doctor(world, init_process_context(world, settings, "fp32"))));
  });
}

}  // namespace sed
