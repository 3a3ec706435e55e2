#include "command_line.h"

#include <algorithm>
#include <iostream>

#include "base/version.h"
#include "telemetry/log.h"

namespace sed {

void parse_and_run(CLI::App& app, std::vector<std::string> arguments, bool print_help) {
  try {
    app.set_version_flag("--version", format_string("{} {}", app.get_name(), kVersion));
    std::ranges::reverse(arguments);  // CLI11 expects reverse order
    app.parse(arguments);
  } catch (const CLI::Success& help) {
    if (print_help) app.exit(help);
  } catch (const CLI::ParseError& error) {
    throw CollectiveError(ExitStatus::kInvalidInput, format_string("{}. See {} --help", error.what(), app.get_name()));
  }
}

int report_failure(const std::exception& error) {
  log::info("{}{}", get_exit_status(error) == ExitStatus::kInterrupted ? "" : "error: ", error.what());
  return static_cast<int>(get_exit_status(error));
}

void print_result(const std::string& text) {
  if (!(std::cout << text << std::flush)) throw Error(ExitStatus::kFailure, "cannot write to standard output");
}

std::string validate_not_empty(const std::string& value) { return value.empty() ? "the value is empty" : ""; }

}  // namespace sed
