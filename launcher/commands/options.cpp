#include "commands/options.h"

namespace sed {

void add_device_option(CLI::App& command, std::string& device) {
  command.add_option("--device", device, "auto selects GPUs if the build and the machine have them")
      ->check(CLI::IsMember({"auto", "cpu", "cuda", "emulated"}));
}

void add_compute_options(CLI::App& command, RunSettings& run_settings, std::string& precision) {
  add_device_option(command, run_settings.device);
  command.add_flag("--cuda-kernels,!--no-cuda-kernels", run_settings.cuda_kernels,
                   "On a GPU, use sed_dist's CUDA kernels (untested)");
  command.add_flag("--cuda-graphs,!--no-cuda-graphs", run_settings.cuda_graphs,
                   "On a GPU, run each step as one CUDA graph (untested)");
  command.add_option("--precision", precision, "Floating-point precision of the convolutional blocks")
      ->check(CLI::IsMember({"auto", "bf16", "fp32", "fp64"}));
}

}  // namespace sed
