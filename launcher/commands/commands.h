#pragma once

#include "program.h"

namespace sed {

// Each function adds one subcommand: its options, and a callback that makes one call and prints the result.

void add_detect_command(CLI::App& app, Communicator& world);
void add_explain_command(CLI::App& app, Communicator& world);
void add_export_command(CLI::App& app, Communicator& world);
void add_synth_command(CLI::App& app, Communicator& world);
void add_bench_command(CLI::App& app, Communicator& world);
void add_doctor_command(CLI::App& app, Communicator& world);

/// Adds the arguments that compare runs to the report stage's `command`, whose options are parsed into `request`.
void extend_report_command(CLI::App& command, Communicator& world, const std::shared_ptr<PipelineRequest>& request);

}  // namespace sed
