#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"

namespace sed {

/// A collective timed out waiting for another rank.
class RankTimeoutError : public Error {
 public:
  explicit RankTimeoutError(double timeout_seconds);
};

/// The MPI world communicator. If the program has not initialised MPI, there is one rank. Every collective throws
/// RankTimeoutError after the timeout.
class Communicator {
 public:
  Communicator();
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator() = default;

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool is_root() const { return rank_ == 0; }

  [[nodiscard]] double get_timeout_seconds() const { return timeout_seconds_; }
  void set_timeout_seconds(double seconds) { timeout_seconds_ = seconds; }

  /// Replaces each value by its sum over the ranks.
  void all_reduce(std::span<float> values) const;
  void all_reduce(std::span<double> values) const;

  /// Starts a nonblocking in-place sum of `values` over the ranks. Poll the returned function until it returns true;
  /// `values` must stay alive until then.
  [[nodiscard]] std::function<bool()> start_all_reduce(std::span<double> values) const;

  /// Returns the logical OR of `local_value` over the ranks.
  [[nodiscard]] bool all_reduce_any(bool local_value) const;

  /// Returns every rank's `local_text`, in rank order.
  [[nodiscard]] std::vector<std::string> all_gather(const std::string& local_text) const;

  /// Runs `function`, which must not call a collective, on every rank. If it throws on any rank, every rank throws the
  /// error of the lowest such rank as a CollectiveError.
  void run_and_propagate_errors(const std::function<void()>& function) const;

  /// Runs `function` on rank 0. Every rank returns its result, or throws its error.
  [[nodiscard]] std::string run_on_root_and_broadcast(const std::function<std::string()>& function) const;

  /// Runs `function` on rank 0. If it throws, every rank throws its error.
  void run_on_root(const std::function<void()>& function) const;

 private:
  int rank_ = 0;
  int size_ = 1;
  double timeout_seconds_ = 600;
};

/// Returns the MPI library's name and version, such as "Open MPI v5.0.8".
std::string get_mpi_version();

}  // namespace sed
