#include "base/process.h"

#include <array>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace sed {
namespace {

std::string read_first_line(const std::filesystem::path& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

}  // namespace

std::string get_pid_namespace_id() {
  std::error_code ignored_error;
  return read_first_line("/proc/sys/kernel/random/boot_id") +
         std::filesystem::read_symlink("/proc/self/ns/pid", ignored_error).string();
}

std::string get_process_identity(const std::string& process_id) {
  const std::string stat_line = read_first_line("/proc/" + process_id + "/stat");
  std::istringstream field_stream(stat_line.substr(stat_line.rfind(')') + 1));
  std::array<std::string, 20> fields;  // fields 3 (state) to 22 (start time) of proc_pid_stat(5)
  for (std::string& field : fields) field_stream >> field;
  return field_stream && fields.front() != "Z" ? get_pid_namespace_id() + fields.back() : "";
}

std::string get_host_name() { return read_first_line("/proc/sys/kernel/hostname"); }

}  // namespace sed
