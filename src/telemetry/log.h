#pragma once

#include <string_view>

#include "base/format.h"

// Messages go to standard error. Standard output is for results.
namespace sed::log {

/// Sets this process's rank. `info`, `warn` and `write_on_rank_zero` print only on rank 0.
void set_rank(int rank);

void write_on_rank_zero(std::string_view line);
void write_on_this_rank(std::string_view line);

template <class... Args>
void info(std::format_string<const Args&...> format, const Args&... args) {
  write_on_rank_zero(format_string(format, args...));
}

template <class... Args>
void warn(std::format_string<const Args&...> format, const Args&... args) {
  write_on_rank_zero("warning: " + format_string(format, args...));
}

/// Logs a message on any rank. Use it for information that other ranks do not have.
template <class... Args>
void log_on_this_rank(std::format_string<const Args&...> format, const Args&... args) {
  write_on_this_rank(format_string(format, args...));
}

/// Shows `line` until the next output overwrites it. Returns false, and prints nothing, unless this is rank 0 and
/// standard error is a terminal.
bool show_status_line(std::string_view line);

}  // namespace sed::log
