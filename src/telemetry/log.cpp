#include "telemetry/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <cstdio>

#include "base/text.h"

namespace sed::log {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";

bool is_terminal() { return ::isatty(STDERR_FILENO) != 0; }

spdlog::logger& get_logger() {
  static spdlog::logger instance = [] {
    spdlog::logger stderr_logger("sed", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    stderr_logger.set_pattern(std::string(is_terminal() ? kClearLine : "") + "%v");
    return stderr_logger;
  }();
  return instance;
}

}  // namespace

void set_rank(int rank) { get_logger().set_level(rank == 0 ? spdlog::level::info : spdlog::level::warn); }

void write_on_rank_zero(std::string_view line) {
  get_logger().log(spdlog::level::info, replace_control_characters(line));
}

void write_on_this_rank(std::string_view line) {
  get_logger().log(spdlog::level::warn, replace_control_characters(line));
}

bool show_status_line(std::string_view line) {
  if (!is_terminal() || !get_logger().should_log(spdlog::level::info)) return false;
  std::ignore = std::fputs(format_string("{}{}\r", kClearLine, line).c_str(), stderr);
  return true;
}

}  // namespace sed::log
