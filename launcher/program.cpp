#include "program.h"

#include <ATen/Parallel.h>
#include <unistd.h>

#include <csignal>

#include "base/launch_environment.h"
#include "commands/results_table.h"
#include "config/documentation.h"
#include "distributed/context_setup.h"
#include "process_setup.h"
#include "telemetry/log.h"

namespace sed {
namespace {

/// The kernel reports an I/O error on a page of a mapped file as SIGBUS. This gives it the exit status of a DiskError.
void install_sigbus_handler() {
  std::ignore = std::signal(SIGBUS, [](int) {
    constexpr std::string_view kMessage =
        "error: cannot read a memory-mapped file (SIGBUS): the file system failed, a shard was replaced or truncated, "
        "or /dev/shm is full. Check the file system, then run the same command again\n";
    [[maybe_unused]] const ssize_t byte_count = ::write(STDERR_FILENO, kMessage.data(), kMessage.size());
    std::_Exit(static_cast<int>(ExitStatus::kFailure));
  });
}

}  // namespace

std::shared_ptr<PipelineRequest> configure_pipeline_command(CLI::App& command, Communicator& world,
                                                            const std::string& last_stage) {
  const auto request = std::make_shared<PipelineRequest>();
  command
      .add_option(
          "--config", request->config,
          "A shipped configuration or a TOML file. Default: that of the run in --out, or small, or without --data demo")
      ->type_name("NAME|FILE")
      ->check(validate_not_empty);
  command.add_option("--data", request->data_directory, "A directory in DESED's layout. Default: a built-in corpus")
      ->type_name("DIR")
      ->check(validate_not_empty);
  command.add_option("--out", request->output_directory, "The run directory. Default: runs/CONFIG")
      ->type_name("DIR")
      ->check(validate_not_empty);
  command.add_option("--init", request->init_model, "A model file or run directory to fine-tune on the data's classes")
      ->type_name("MODEL")
      ->check(validate_not_empty);
  command.add_option("--set", request->overrides, "Overrides one setting, as in stage1.epochs=10. May be repeated")
      ->type_name("KEY=VALUE");
  const auto formatter = std::make_shared<CLI::Formatter>();
  formatter->enable_footer_formatting(false);  // it would remove the indentation
  command.formatter(formatter);
  command.footer(std::function<std::string()>(format_keys_help));
  command.callback([&world, request, last_stage] { run_pipeline_command(world, *request, last_stage); });
  return request;
}

void run_pipeline_command(Communicator& world, const PipelineRequest& request, const std::string& last_stage) {
  const std::stop_token stop_token = install_stop_signal_handlers();
  const PipelinePlan plan = plan_pipeline(world, request, last_stage);
  world.set_timeout_seconds(plan.settings.run.deadline_seconds);
  ExecutionContext context = init_process_context(world, plan.settings.run, plan.settings.precision);
  context.stop_token = stop_token;
  print_pipeline_result(run_pipeline(world, std::move(context), plan));
}

ExecutionContext init_process_context(const Communicator& world, const RunSettings& settings,
                                      const std::string& precision) {
  configure_allocator();
  ExecutionContext context = init_execution_context(world, settings, precision);
  at::set_num_threads(context.thread_count);  // for threads without an ExecutionGuard, such as the checkpoint writer
  return context;
}

ExecutionContext make_single_process_context(const Communicator& world, std::string_view command,
                                             const RunSettings& settings, const std::string& precision) {
  if (world.size() > 1)
    throw CollectiveError(ExitStatus::kInvalidInput,
                          format_string("{} runs as one process. Start it without mpirun", command));
  return init_process_context(world, settings, precision);
}

void print_result(const Communicator& world, const std::string& text) {
  if (world.is_root()) print_result(text);
}

int run_program(const std::string& name, std::vector<std::string> arguments,
                const std::function<void(CLI::App&, Communicator&)>& define_commands) {
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);  // a write past the file size limit then fails like one to a full disk
  const MpiSession mpi_session;
  Communicator world;
  log::set_rank(world.rank());
  install_sigbus_handler();
  try {
    if (world.size() == 1) validate_single_rank_launch();
    CLI::App app("", name);
    define_commands(app, world);
    parse_and_run(app, std::move(arguments), world.is_root());
    return 0;
  } catch (const std::exception& error) {
    if (world.size() == 1 || dynamic_cast<const CollectiveError*>(&error) != nullptr)
      return report_failure(Error(get_exit_status(error), format_error_with_hint(error)));
    log::log_on_this_rank("error on rank {}: {}", world.rank(), format_error_with_hint(error));
    mpi_session.abort(get_exit_status(error));
  }
}

}  // namespace sed
