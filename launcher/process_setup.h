#pragma once

#include <stop_token>

#include "base/error.h"

// The process-wide state that a program sets, and that the libraries under src/ never change.
namespace sed {

/// Initialises MPI if a launcher such as mpirun started this process, and finalises it on destruction. Construct it
/// before any `Communicator`.
class MpiSession {
 public:
  MpiSession();
  MpiSession(const MpiSession&) = delete;
  MpiSession& operator=(const MpiSession&) = delete;
  ~MpiSession();

  /// Terminates all ranks. For an error on this rank only, while the others may be blocked in a collective.
  [[noreturn]] void abort(ExitStatus status) const;

 private:
  bool uses_mpi_;
};

/// Makes malloc retain freed memory. By default each large tensor is mapped, page-faulted in and unmapped at every
/// step.
void configure_allocator();

/// Returns a token on which SIGINT, SIGTERM and SIGUSR1 request a stop. A second SIGINT kills the process. Call it at
/// most once.
[[nodiscard]] std::stop_token install_stop_signal_handlers();

}  // namespace sed
