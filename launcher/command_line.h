#pragma once

#include <CLI/CLI.hpp>

#include <exception>
#include <string>
#include <vector>

#include "base/error.h"

namespace sed {

/// Parses `arguments` and runs the selected command's callback. --help and --version print only if `print_help` is
/// true.
void parse_and_run(CLI::App& app, std::vector<std::string> arguments, bool print_help);

/// Logs the message of `error`, and returns its exit status.
int report_failure(const std::exception& error);

/// Writes a result to standard output.
void print_result(const std::string& text);

/// A CLI11 validator that rejects an empty value, so that an unset shell variable is not treated as an omitted option.
/// Returns the error message, or an empty string if `value` is valid.
std::string validate_not_empty(const std::string& value);

/// Adds `score`, which needs neither LibTorch nor MPI.
void add_score_command(CLI::App& app);

}  // namespace sed
