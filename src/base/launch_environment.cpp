#include "base/launch_environment.h"

#include <fcntl.h>
#include <unistd.h>

#include <fstream>
#include <string>

#include "base/error.h"
#include "base/files.h"

namespace sed {
namespace {

/// Returns 0 if the environment variable `name` is not set.
int64_t get_integer_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? 0 : std::strtoll(value, nullptr, 10);
}

/// Whether mpirun started this process. It runs one daemon per node in an `srun` step, so that step's task count is
/// not the rank count. Open MPI sets the first variable, and MPICH's launcher sets the second.
bool is_started_by_mpirun() {
  return get_integer_variable("OMPI_COMM_WORLD_SIZE") > 0 || get_integer_variable("PMI_SIZE") == 1;
}

/// Whether the shell of `srun --pty` started this process. Only that task of a step has a controlling terminal.
bool is_started_by_interactive_shell(int64_t task_pid) {
  return task_pid != ::getpid() && FileDescriptor(::open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC)).get() >= 0;
}

/// Whether a batch script started this process. A job submitted from inside a step inherits that step's variables.
bool is_started_by_batch_script(int64_t task_pid) {
  std::string command_line;
  std::getline(std::ifstream(format_string("/proc/{}/cmdline", task_pid)), command_line);
  return command_line.contains("/slurm_script");
}

}  // namespace

void validate_single_rank_launch() {
  const int64_t task_count = get_integer_variable("SLURM_STEP_NUM_TASKS");
  const int64_t task_pid = get_integer_variable("SLURM_TASK_PID");
  if (task_count <= 1 || is_started_by_mpirun() || is_started_by_interactive_shell(task_pid) ||
      is_started_by_batch_script(task_pid)) {
    return;
  }
  throw InputError(
      "srun started {} tasks without PMIx, so each task would run alone as a world of one rank. Use "
      "'srun --mpi=pmix', or mpirun. If the tasks are meant to be independent, unset SLURM_STEP_NUM_TASKS in each",
      task_count);
}

}  // namespace sed
