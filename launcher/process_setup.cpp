#include "process_setup.h"

#include <malloc.h>
#include <mpi.h>
#include <semaphore.h>

#include <csignal>
#include <cstdlib>
#include <string_view>
#include <thread>

#include "base/launch_environment.h"

namespace sed {
namespace {

/// Restricts Open MPI to shared memory if all ranks are on one host. Otherwise it opens listening sockets, and warns if
/// there is no network interface.
void prefer_shared_memory() {
  const char* world_size = std::getenv("OMPI_COMM_WORLD_SIZE");
  const char* local_size = std::getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
  if (world_size == nullptr || local_size == nullptr || std::string_view(world_size) != local_size) return;
  ::setenv("OMPI_MCA_btl", "self,sm", /*replace=*/0);
  ::setenv("OMPI_MCA_pml", "ob1", /*replace=*/0);
}

}  // namespace

MpiSession::MpiSession() : uses_mpi_(is_started_by_mpi_launcher()) {
  if (!uses_mpi_) return;
  prefer_shared_memory();
  int thread_support = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &thread_support);
}

MpiSession::~MpiSession() {
  if (uses_mpi_) MPI_Finalize();
}

void MpiSession::abort(ExitStatus status) const {
  if (uses_mpi_) MPI_Abort(MPI_COMM_WORLD, static_cast<int>(status));
  std::_Exit(static_cast<int>(status));
}

void configure_allocator() {
  ::mallopt(M_MMAP_MAX, 0);
  ::mallopt(M_TRIM_THRESHOLD, -1);
  ::mallopt(M_ARENA_MAX, 1);  // other arenas release pages despite M_TRIM_THRESHOLD
}

// `request_stop` takes a lock and runs callbacks, so it is not async-signal-safe. The handler therefore only posts a
// semaphore, on which a thread waits.
std::stop_token install_stop_signal_handlers() {
  static sem_t signal_semaphore;
  ::sem_init(&signal_semaphore, /*pshared=*/0, /*value=*/0);
  const std::stop_source stop_source;
  std::thread([stop_source] {
    while (::sem_wait(&signal_semaphore) != 0) {  // retries after EINTR
    }
    stop_source.request_stop();
  }).detach();
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) {
    struct sigaction action{};
    action.sa_handler = [](int) { ::sem_post(&signal_semaphore); };
    action.sa_flags = static_cast<int>(SA_RESTART | (signal == SIGINT ? SA_RESETHAND : 0));
    ::sigaction(signal, &action, nullptr);
  }
  return stop_source.get_token();
}

}  // namespace sed
