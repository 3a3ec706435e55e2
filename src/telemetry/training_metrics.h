#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/stopwatch.h"
#include "telemetry/metrics_server.h"

namespace sed {

enum class TrainingPhase : uint8_t { kData, kCompute, kAllReduce, kEvaluation, kCheckpoint };

/// Thread-safe training statistics of this rank. Training threads record them, and the metrics server reads them.
class TrainingMetrics {
 public:
  /// `model_name` is "stage1" or the name of a job.
  void begin_training(const std::string& model_name);
  void end_training(const std::string& model_name);

  void record_batch();
  void record_phase_time(TrainingPhase phase, double seconds);
  void record_step(int64_t local_clip_count);
  void record_loss(const std::string& model_name, double loss, double learning_rate);
  void record_checkpoint(const std::string& model_name);

  [[nodiscard]] MetricSamples collect_samples() const;

 private:
  struct ModelState {
    std::optional<std::pair<double, double>> loss_and_learning_rate;
    Stopwatch checkpoint_timer;
  };

  mutable std::mutex mutex_;
  std::map<std::string, ModelState> models_;
  std::array<double, 5> phase_seconds_{};
  double step_count_ = 0;
  double clip_count_ = 0;
  Stopwatch batch_timer_;
};

}  // namespace sed
