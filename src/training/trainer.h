#pragma once

#include <deque>
#include <filesystem>
#include <functional>
#include <future>

#include "base/stopwatch.h"
#include "data/augmenter.h"
#include "data/sampler.h"
#include "telemetry/training_metrics.h"
#include "training/checkpoints.h"
#include "training/learner.h"

namespace sed {

struct TrainingPlan {
  std::filesystem::path output_directory;  // for checkpoints and log.jsonl
  int64_t epoch_count;
  int64_t steps_per_epoch;
  double checkpoint_interval_seconds;
  BatchSampler sampler;
  BatchLoader loader;
  EvaluationDataset selection_dataset;  // selects the best epoch; if it has no clips, the last epoch is the best
  Augmenter augmenter;
  std::shared_ptr<TrainingMetrics> training_metrics = std::make_shared<TrainingMetrics>();
  /// Selects the last epoch regardless of the selection metric, as suits a learning rate that decays to 0.
  bool selects_last_epoch = false;
};

/// The training loop of both stages. Every rank of the learner's process group must make the same calls.
class Trainer {
 public:
  /// Resumes from the checkpoint in the plan's directory, if there is one.
  Trainer(Learner learner, TrainingPlan plan);

  [[nodiscard]] bool is_finished() const;

  /// Trains to the end of the current epoch, evaluates, and writes a checkpoint: asynchronously, except after the final
  /// epoch. On a stop request during the epoch, saves a checkpoint and throws.
  void train_epoch(const std::function<void()>& on_step_end = [] {});

  /// Blocks until the latest checkpoint is on disk. Throws on every rank if the write failed.
  void wait_for_checkpoint();

  [[nodiscard]] int64_t step() const { return step_; }
  [[nodiscard]] const TrainingHistory& history() const { return history_; }

  /// Returns the 1-based epoch with the highest selection metric. The latest epoch wins a tie.
  [[nodiscard]] int64_t get_best_epoch() const;

  /// Returns a copy of the network `name` ("student" or an auxiliary network) with its state from the best epoch.
  [[nodiscard]] Network get_best_network(const std::string& name) const;

 private:
  [[nodiscard]] std::string get_job_name() const { return plan_.output_directory.filename(); }
  void restore_checkpoint(const TensorFile& file);
  void train_step();
  void drain_pending_steps(size_t max_pending_count);
  void checkpoint_or_stop_if_due();
  void evaluate_epoch();
  void verify_replicas_match() const;
  [[nodiscard]] NamedTensors copy_state_to_host() const;
  void start_checkpoint_write(NamedTensors state);

  Learner learner_;
  TrainingPlan plan_;
  CheckpointManager checkpoint_manager_;
  Stopwatch checkpoint_timer_;
  std::deque<Learner::PendingStep> pending_steps_;  // counted in `step_`, but not yet in `loss_sums_`

  // These members and the learner's tensors are the complete training state.
  int64_t step_ = 0;
  NamedLosses loss_sums_;  // over the current epoch
  TrainingHistory history_;
  NamedTensors best_state_;

  // Used on rank 0. Declared last: its thread must end before the other members are destroyed.
  std::future<void> checkpoint_write_;
};

}  // namespace sed
