#pragma once

#include <CLI/CLI.hpp>

#include "config/settings.h"

namespace sed {

/// Adds --device.
void add_device_option(CLI::App& command, std::string& device);

/// Adds --device, --cuda-kernels, --cuda-graphs and --precision.
void add_compute_options(CLI::App& command, RunSettings& run_settings, std::string& precision);

}  // namespace sed
