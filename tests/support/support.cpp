#include "support/support.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <stdexcept>
#include <thread>

#include "base/stopwatch.h"
#include "results/history.h"

namespace sed {

StringList operator+(StringList first, const StringList& second) {
  first.append_range(second);
  return first;
}

fs::path get_source_directory() { return SED_SOURCE_DIR; }

fs::path get_shared_directory() { return get_source_directory().parent_path() / "shared"; }

TemporaryDirectory::TemporaryDirectory() {
  std::string pattern = fs::temp_directory_path() / "sed-test-XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr) throw_write_error(pattern);
  root_ = pattern;
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored_error;
  fs::remove_all(root_, ignored_error);
}

fs::path TemporaryDirectory::create_file(const std::string& name, std::string_view text) const {
  write_file(root_ / name, text);
  return root_ / name;
}

std::string read_file_bytes(const fs::path& path) { return std::string(MappedFile(path).get_bytes()); }

std::vector<Json> read_training_log(const fs::path& directory) {
  const TrainingHistory history = read_history(directory);
  return {history.begin(), history.end()};
}

void flip_byte(const fs::path& path, size_t offset) {
  std::string bytes = read_file_bytes(path);
  bytes.at(offset) ^= 1;
  write_file(path, bytes);
}

int count_occurrences(std::string_view text, std::string_view substring) {
  int count = 0;
  for (size_t offset = text.find(substring); offset != std::string_view::npos;
       offset = text.find(substring, offset + 1))
    ++count;
  return count;
}

std::string capture_input_error(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

double compute_max_abs_difference(const at::Tensor& a, const at::Tensor& b) {
  if (a.sizes() != b.sizes()) return INFINITY;
  return a.to(at::kCPU, at::kDouble).sub(b.to(at::kCPU, at::kDouble)).abs().nan_to_num(INFINITY).max().item<double>();
}

double compute_max_abs_difference(const NamedTensors& a, const NamedTensors& b) {
  // An infinite result would satisfy EXPECT_GT, so these cases throw.
  if (a.empty() && b.empty()) throw std::invalid_argument("compute_max_abs_difference: both tensor maps are empty");
  for (const auto& [name, tensor] : a) {
    if (!b.contains(name))
      throw std::invalid_argument(format_string("compute_max_abs_difference: key '{}' is only in the first map", name));
  }
  for (const auto& [name, tensor] : b) {
    if (!a.contains(name))
      throw std::invalid_argument(
          format_string("compute_max_abs_difference: key '{}' is only in the second map", name));
  }
  double max_difference = 0;
  for (const auto& [name, tensor] : a)
    max_difference = std::max(max_difference, compute_max_abs_difference(tensor, b.at(name)));
  return max_difference;
}

void expect_within_tolerance(const std::string& description, double difference, double tolerance) {
  std::cout << format_string("largest difference in {}: {:.1e}\n", description, difference);
  EXPECT_LE(difference, tolerance) << description;
}

bool wait_until(const std::function<bool()>& condition) {
  for (const Stopwatch stopwatch; stopwatch.get_elapsed_seconds() < 120;
       std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
    if (condition()) return true;
  }
  return false;
}

Subprocess::Subprocess(StringList command, const fs::path& stdin_path) {
  std::vector<char*> argv;
  for (std::string& argument : command) argv.push_back(argument.data());
  argv.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, stdin_path.c_str(), O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, (output_directory_ / "out").c_str(), O_WRONLY | O_CREAT,
                                   0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, (output_directory_ / "err").c_str(), O_WRONLY | O_CREAT,
                                   0600);
  const int error = posix_spawnp(&pid_, argv.front(), &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::runtime_error("cannot start " + command.front());
}

Subprocess::~Subprocess() {
  if (pid_ == 0) return;
  for (const pid_t child : list_child_pids()) ::kill(child, SIGKILL);
  send_signal(SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

void Subprocess::send_signal(int signal_number) const { ::kill(pid_, signal_number); }

std::vector<pid_t> Subprocess::list_child_pids() const {
  std::vector<pid_t> child_pids;
  std::error_code ignored_error;
  for (const auto& entry : fs::directory_iterator("/proc", ignored_error)) {
    std::ifstream stat(entry.path() / "stat");
    std::string name;
    char state = 0;
    pid_t pid = 0;
    pid_t parent_pid = 0;
    if (stat >> pid >> name >> state >> parent_pid && parent_pid == pid_) child_pids.push_back(pid);
  }
  return child_pids;
}

ProcessResult Subprocess::wait() {
  int status = 0;
  rusage usage{};
  ::wait4(std::exchange(pid_, 0), &status, 0, &usage);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_file_bytes(output_directory_ / "out"),
          read_file_bytes(output_directory_ / "err"), usage.ru_maxrss * 1024};
}

StringList make_program_command(const std::string& name, int rank_count) {
  const StringList launcher = {"mpirun", "--oversubscribe", "-np", std::to_string(rank_count)};
  return (rank_count > 0 ? launcher : StringList()) +
         StringList{fs::read_symlink("/proc/self/exe").replace_filename(name)};
}

ProcessResult run_subprocess(const StringList& command) { return Subprocess(command).wait(); }

ProcessResult run_checked(const StringList& command) {
  ProcessResult result = run_subprocess(command);
  if (result.exit_status != 0)
    throw std::runtime_error(
        format_string("the command exited with status {}: {}", result.exit_status, result.stderr_text));
  return result;
}

ProcessResult run_scoring_tool(const StringList& arguments) {
  return run_checked(StringList{"env", "SED_ENV=scoring", get_source_directory() / "scripts/env", "python", "-B"} +
                     arguments);
}

ProcessResult run_oracle(const StringList& arguments) {
  return run_checked(StringList{"env", "SED_ENV=oracle",
                                "PYTHONPATH=" + (get_source_directory() / "tests/reference").string(),
                                get_source_directory() / "scripts/env", "python", "-B",
                                get_source_directory() / "tests/parity/oracle.py"} +
                     arguments);
}

}  // namespace sed
