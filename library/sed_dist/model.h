#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace sed_dist {

struct Event {
  double onset_seconds;
  double offset_seconds;
  std::string label;
};

/// The floating-point precision of inference, as in `sed_dist detect --precision`.
enum class Precision : std::uint8_t { kBf16, kFp32, kFp64 };

struct ModelOptions {
  Precision precision = Precision::kFp32;

  /// The number of threads that each call uses. 0 selects the calling thread's count, which OMP_NUM_THREADS sets.
  int thread_count = 0;
};

/// A trained sound event detector that runs on the CPU. Copies share their weights, and all methods are thread-safe.
/// Errors are thrown as std::exception.
class [[gnu::visibility("default")]] Model {
 public:
  /// Loads the model from `path`, which is a model file or a run directory.
  explicit Model(const std::filesystem::path& path);
  Model(const std::filesystem::path& path, const ModelOptions& options);

  [[nodiscard]] const std::vector<std::string>& classes() const;

  /// Returns the events in the file `audio`, sorted by onset. The file may have any duration, sample rate and channel
  /// count.
  [[nodiscard]] std::vector<Event> detect(const std::filesystem::path& audio) const;

  /// Returns the events in `count` mono `samples`, sorted by onset. Full scale is [-1, 1], and `sample_rate` is in Hz.
  [[nodiscard]] std::vector<Event> detect(const float* samples, std::size_t count, int sample_rate) const;

 private:
  struct Members;

  std::shared_ptr<const Members> members_;
};

}  // namespace sed_dist
