#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "command_line.h"
#include "runtime/execution_context.h"
#include "stages/pipeline.h"

// Code shared by sed_dist and sed_preprocess.
namespace sed {

/// Adds --config, --data, --out, --init and --set to `command`, and a callback that runs the pipeline up to
/// `last_stage`. Returns the request that parsing fills in.
std::shared_ptr<PipelineRequest> configure_pipeline_command(CLI::App& command, Communicator& world,
                                                            const std::string& last_stage);

/// Plans and runs the pipeline up to `last_stage`, with handlers for the stop signals, and prints the results.
void run_pipeline_command(Communicator& world, const PipelineRequest& request, const std::string& last_stage);

/// Returns this rank's execution context, and configures malloc and LibTorch's default thread count for it. A
/// collective.
ExecutionContext init_process_context(const Communicator& world, const RunSettings& settings,
                                      const std::string& precision);

/// `init_process_context` for a command that runs as one process. Throws an error that names `command` if the world has
/// several ranks.
ExecutionContext make_single_process_context(const Communicator& world, std::string_view command,
                                             const RunSettings& settings = {.device = "cpu"},
                                             const std::string& precision = "fp32");

/// Writes a result to standard output, from rank 0.
void print_result(const Communicator& world, const std::string& text);

/// Initialises MPI, calls `define_commands` to add the options and callbacks, and runs the selected command. An error
/// that all ranks share is logged once. Returns the exit status.
int run_program(const std::string& name, std::vector<std::string> arguments,
                const std::function<void(CLI::App&, Communicator&)>& define_commands);

}  // namespace sed
