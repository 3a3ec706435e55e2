#pragma once

#include <ATen/core/Tensor.h>
#include <gmock/gmock.h>
#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "annotations/events.h"
#include "base/error.h"
#include "base/files.h"
#include "base/json.h"
#include "serialization/safetensors.h"

// Only for tests that read DESED's label files. Each must be listed in .ci/check-skips.
#define SKIP_WITHOUT_SHARED() \
  if (!fs::exists(get_shared_directory() / "desed")) GTEST_SKIP() << "needs ../shared/desed, which is absent"

namespace sed {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

using StringList = std::vector<std::string>;
StringList operator+(StringList first, const StringList& second);

inline std::ostream& operator<<(std::ostream& out, const Event& event) {
  return out << event.label << ' ' << event.onset_seconds << " to " << event.offset_seconds;
}

inline constexpr const char* kStrongHeader = "filename\tonset\toffset\tevent_label\n";

fs::path get_source_directory();
fs::path get_shared_directory();

/// A unique directory that the destructor removes recursively.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  fs::path operator/(const std::string& name) const { return root_ / name; }

  /// Writes `text` to the file `name` in this directory, and returns its path.
  [[nodiscard]] fs::path create_file(const std::string& name, std::string_view text) const;

 private:
  fs::path root_;
};

std::string read_file_bytes(const fs::path& path);

/// Returns the per-epoch records of the training log in `directory`.
std::vector<Json> read_training_log(const fs::path& directory);

/// Corrupts a file by inverting the lowest bit of the byte at `offset`.
void flip_byte(const fs::path& path, size_t offset);

/// Counts the occurrences of `substring` in `text`, including overlapping ones.
int count_occurrences(std::string_view text, std::string_view substring);

/// Returns the message of the InputError that `action` throws, or "(nothing was thrown)".
std::string capture_input_error(const std::function<void()>& action);

/// Returns max |a - b|, or infinity if the shapes differ or a difference is NaN.
double compute_max_abs_difference(const at::Tensor& a, const at::Tensor& b);

/// Returns max |a - b| over all keys.
/// Throws std::invalid_argument if the maps are empty or their keys differ.
double compute_max_abs_difference(const NamedTensors& a, const NamedTensors& b);

/// Expects `difference` <= `tolerance`, and prints `difference` so that the documentation can quote it.
void expect_within_tolerance(const std::string& description, double difference, double tolerance);

/// Polls `condition` until it is true. Returns false after a timeout of 120 s.
bool wait_until(const std::function<bool()>& condition);

struct ProcessResult {
  int exit_status;  // 128 + the signal's number if a signal terminated the process
  std::string stdout_text, stderr_text;
  int64_t peak_rss_bytes;
};

/// A child process with captured output. Unless `wait` was called, the destructor kills it and its children.
class Subprocess {
 public:
  explicit Subprocess(StringList command, const fs::path& stdin_path = "/dev/null");
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess();

  void send_signal(int signal_number) const;
  [[nodiscard]] std::string read_stdout() const { return read_file_bytes(output_directory_ / "out"); }
  [[nodiscard]] std::vector<pid_t> list_child_pids() const;
  ProcessResult wait();

 private:
  TemporaryDirectory output_directory_;
  pid_t pid_ = 0;
};

/// Returns the command line of the built executable `name`, prefixed with mpirun unless `rank_count` is 0.
StringList make_program_command(const std::string& name, int rank_count = 0);

/// Runs `command` to completion, whatever its exit status.
ProcessResult run_subprocess(const StringList& command);

/// Runs `command`, and throws std::runtime_error with its standard error if the exit status is not 0.
ProcessResult run_checked(const StringList& command);

/// Runs tests/parity/oracle.py in the environment that has PyTorch.
ProcessResult run_oracle(const StringList& arguments);

/// Runs a Python script in the environment that has the official scoring tools.
ProcessResult run_scoring_tool(const StringList& arguments);

}  // namespace sed
