#include "commands/commands.h"
#include "commands/options.h"
#include "diagnostics/benchmark.h"

namespace sed {

void add_bench_command(CLI::App& app, Communicator& world) {
  CLI::App& command = *app.add_subcommand("bench", "Measure throughput on this machine, in clips per second");
  const auto request = std::make_shared<BenchmarkOptions>();
  command.option_defaults()->always_capture_default();
  command.add_option("--network", request->network, "Any value of model.network");
  command.add_option("--task", request->task, "A step of stage 1 or of stage 2, or a forward pass")
      ->check(CLI::IsMember({"mean_teacher", "stage2", "inference"}));
  command.add_option("--batch", request->batch_size, "Global batch size, in clips")->check(CLI::Range(1, 16'384));
  command.add_option("--frames", request->frame_count, "Frames per clip")->check(CLI::Range(10, 10'000));
  command.add_option("--width", request->width, "Channels in the widest layers");
  command.add_option("--steps", request->step_count, "Number of timed steps, after one warm-up step")
      ->check(CLI::Range(1, 1'000'000));
  command
      .add_option("--jobs", request->run.jobs_per_rank,
                  "Number of concurrent jobs, as in stage 2. The reported throughput is their total")
      ->check(CLI::Range(1, 8));
  const auto precision = std::make_shared<std::string>("fp32");
  add_compute_options(command, request->run, *precision);
  command.callback([&world, request, precision] {
    const BenchmarkResult result =
        run_benchmark(world, init_process_context(world, request->run, *precision), *request);
    print_result(world, Json(result).dump() + '\n');
  });
}

}  // namespace sed
