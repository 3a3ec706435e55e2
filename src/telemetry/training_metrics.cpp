#include "telemetry/training_metrics.h"

#include <unistd.h>

#include <fstream>

namespace sed {
namespace {

double get_resident_bytes() {
  double total_pages = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> total_pages >> resident_pages;
  return resident_pages * ::getpagesize();
}

}  // namespace

void TrainingMetrics::begin_training(const std::string& model_name) {
  const std::scoped_lock lock(mutex_);
  models_[model_name] = {};
}

void TrainingMetrics::end_training(const std::string& model_name) {
  const std::scoped_lock lock(mutex_);
  models_.erase(model_name);
}

void TrainingMetrics::record_batch() {
  const std::scoped_lock lock(mutex_);
  batch_timer_ = {};
}

void TrainingMetrics::record_phase_time(TrainingPhase phase, double seconds) {
  const std::scoped_lock lock(mutex_);
  phase_seconds_.at(static_cast<size_t>(phase)) += seconds;
}

void TrainingMetrics::record_step(int64_t local_clip_count) {
  const std::scoped_lock lock(mutex_);
  ++step_count_;
  clip_count_ += static_cast<double>(local_clip_count);
}

void TrainingMetrics::record_loss(const std::string& model_name, double loss, double learning_rate) {
  const std::scoped_lock lock(mutex_);
  models_.at(model_name).loss_and_learning_rate = {loss, learning_rate};
}

void TrainingMetrics::record_checkpoint(const std::string& model_name) {
  const std::scoped_lock lock(mutex_);
  // Checkpoints are written on a background thread, which may finish after `end_training`.
  if (const auto entry = models_.find(model_name); entry != models_.end()) entry->second.checkpoint_timer = {};
}

MetricSamples TrainingMetrics::collect_samples() const {
  constexpr std::array kPhaseNames = {"data", "compute", "all_reduce", "evaluation", "checkpoint"};
  const double now_seconds = std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
  const std::scoped_lock lock(mutex_);
  const double stage = models_.contains("stage1") ? 1 : 2;
  MetricSamples samples = {
      {"stage", "The stage that this rank is training, or 0", models_.empty() ? 0 : stage},
      {"steps_total", "Training steps", step_count_},
      {"clips_total", "Clips that this rank has processed in training steps", clip_count_},
      {"last_batch_timestamp_seconds", "Unix time at which this rank last loaded a batch",
       now_seconds - batch_timer_.get_elapsed_seconds()},
      {"memory_bytes", "Memory in use", get_resident_bytes(), {{"kind", "resident"}}},
  };
  for (size_t i = 0; i < kPhaseNames.size(); ++i) {
    samples.push_back({"phase_seconds_total",
                       "Time spent in each training phase",
                       phase_seconds_.at(i),
                       {{"phase", kPhaseNames.at(i)}}});
  }
  double checkpoint_age_seconds = 0;
  for (const auto& [model_name, state] : models_) {
    checkpoint_age_seconds = std::max(checkpoint_age_seconds, state.checkpoint_timer.get_elapsed_seconds());
    if (!state.loss_and_learning_rate) continue;
    const auto [loss, learning_rate] = *state.loss_and_learning_rate;
    samples.push_back({"step_loss", "The last step's loss", loss, {{"model", model_name}}});
    samples.push_back({"learning_rate", "The last step's learning rate", learning_rate, {{"model", model_name}}});
  }
  if (!models_.empty())
    samples.push_back(
        {"checkpoint_age_seconds", "Seconds of training since the last checkpoint", checkpoint_age_seconds});
  return samples;
}

}  // namespace sed
