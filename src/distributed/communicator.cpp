#include "distributed/communicator.h"

#include <mpi.h>

#include <algorithm>
#include <numeric>
#include <thread>

#include "base/stopwatch.h"

namespace sed {
namespace {

/// Starts a nonblocking collective, and returns a function that tests whether it has completed.
std::function<bool()> start_collective(const std::function<void(MPI_Request*)>& post_request) {
  MPI_Request request = MPI_REQUEST_NULL;
  post_request(&request);
  return [request]() mutable {
    int completed = 0;
    MPI_Test(&request, &completed, MPI_STATUS_IGNORE);
    return completed != 0;
  };
}

/// Polls `is_complete` until it returns true. Throws RankTimeoutError after `timeout_seconds`.
void wait_until_complete(double timeout_seconds, const std::function<bool()>& is_complete) {
  constexpr double kSpinSeconds = 0.25;  // covers the waits within a step, which sleeping would lengthen
  const Stopwatch stopwatch;
  while (!is_complete()) {
    if (stopwatch.get_elapsed_seconds() > timeout_seconds) throw RankTimeoutError(timeout_seconds);
    if (stopwatch.get_elapsed_seconds() < kSpinSeconds) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }
}

/// Starts a nonblocking collective and waits for it. MPI's blocking collectives have no timeout.
void run_collective(double timeout_seconds, const std::function<void(MPI_Request*)>& post_request) {
  wait_until_complete(timeout_seconds, start_collective(post_request));
}

template <class T>
void all_reduce_in_chunks(std::span<T> values, MPI_Datatype type, double timeout_seconds) {
  constexpr size_t kMaxChunkSize = size_t{1} << 28;  // MPI counts are ints
  for (size_t offset = 0; offset < values.size(); offset += kMaxChunkSize) {
    const auto count = static_cast<int>(std::min(kMaxChunkSize, values.size() - offset));
    run_collective(timeout_seconds, [&](MPI_Request* request) {
      MPI_Iallreduce(MPI_IN_PLACE, &values[offset], count, type, MPI_SUM, MPI_COMM_WORLD, request);
    });
  }
}

}  // namespace

RankTimeoutError::RankTimeoutError(double timeout_seconds)
    : Error(ExitStatus::kFailure,
            format_string("another rank has not responded for {} s, and has probably crashed or hung. Run "
                          "the same command to resume, or raise run.deadline_seconds",
                          timeout_seconds)) {}

std::string get_mpi_version() {
  std::string text(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  return text.substr(0, std::min<size_t>(text.find_first_of(",\n"), length));
}

Communicator::Communicator() {
  int is_mpi_initialized = 0;
  MPI_Initialized(&is_mpi_initialized);
  if (is_mpi_initialized == 0) return;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
}

void Communicator::all_reduce(std::span<float> values) const {
  if (size_ > 1) all_reduce_in_chunks(values, MPI_FLOAT, timeout_seconds_);
}

void Communicator::all_reduce(std::span<double> values) const {
  if (size_ > 1) all_reduce_in_chunks(values, MPI_DOUBLE, timeout_seconds_);
}

std::function<bool()> Communicator::start_all_reduce(std::span<double> values) const {
  if (size_ == 1) return [] { return true; };
  return start_collective([&](MPI_Request* request) {
    MPI_Iallreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD,
                   request);
  });
}

bool Communicator::all_reduce_any(bool local_value) const {
  double true_count = local_value ? 1 : 0;
  all_reduce(std::span(&true_count, 1));
  return true_count > 0;
}

std::vector<std::string> Communicator::all_gather(const std::string& local_text) const {
  if (size_ == 1) return {local_text};
  const auto length = static_cast<int>(local_text.size());
  std::vector<int> lengths(size_);
  run_collective(timeout_seconds_, [&](MPI_Request* request) {
    MPI_Iallgather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, MPI_COMM_WORLD, request);
  });
  std::vector<int> offsets(size_);
  std::exclusive_scan(lengths.begin(), lengths.end(), offsets.begin(), 0);
  std::string concatenated(offsets.back() + lengths.back(), '\0');
  run_collective(timeout_seconds_, [&](MPI_Request* request) {
    MPI_Iallgatherv(local_text.data(), length, MPI_CHAR, concatenated.data(), lengths.data(), offsets.data(), MPI_CHAR,
                    MPI_COMM_WORLD, request);
  });
  std::vector<std::string> texts(size_);
  for (int rank = 0; rank < size_; ++rank) texts[rank] = concatenated.substr(offsets[rank], lengths[rank]);
  return texts;
}

void Communicator::run_and_propagate_errors(const std::function<void()>& function) const {
  std::string encoded_error;  // the status as one byte, then the message
  try {
    function();
  } catch (const std::exception& error) {
    encoded_error = static_cast<char>(get_exit_status(error)) + std::string(error.what());
  }
  for (const std::string& rank_error : all_gather(encoded_error)) {
    if (!rank_error.empty()) throw CollectiveError(static_cast<ExitStatus>(rank_error.front()), rank_error.substr(1));
  }
}

std::string Communicator::run_on_root_and_broadcast(const std::function<std::string()>& function) const {
  std::string result;
  run_on_root([&] { result = function(); });
  return all_gather(result).front();
}

void Communicator::run_on_root(const std::function<void()>& function) const {
  run_and_propagate_errors([&] {
    if (is_root()) function();
  });
}

}  // namespace sed
