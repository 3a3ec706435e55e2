#pragma once

#include <string>

namespace sed {

/// Returns an identifier of this boot and PID namespace. Processes that share it can look each other up by process id.
std::string get_pid_namespace_id();

/// Returns `get_pid_namespace_id()` followed by the process's start time, which distinguishes it from a later process
/// that reuses `process_id`. Returns an empty string if the process has exited.
std::string get_process_identity(const std::string& process_id);

std::string get_host_name();

}  // namespace sed
