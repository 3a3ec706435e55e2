#include "training/trainer.h"

#include <ATen/ops/tensor.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>

#include "runtime/profile_range.h"
#include "training/checkpoint_snapshot.h"
#include "training/evaluation.h"

namespace sed {
namespace {

// A step checks only its loss and gradients. A running statistic, or the validation loss after the update, can still be
// non-finite.
void check_state_is_finite(const NamedTensors& state, const TrainingHistory& history, int64_t step) {
  const auto is_finite = [](const auto& named_loss) { return std::isfinite(named_loss.second); };
  if (are_all_finite(state) && (history.empty() || std::ranges::all_of(history.back().get_all_losses(), is_finite)))
    return;
  throw Error(
      ExitStatus::kFailure,
      format_string("training diverged: a weight or a loss is not finite after step {}. Try a lower learning rate",
                    step));
}

}  // namespace

Trainer::Trainer(Learner learner, TrainingPlan plan)
    : learner_(std::move(learner)), plan_(std::move(plan)), checkpoint_manager_(plan_.output_directory) {
  learner_.group().run_and_propagate_errors([&] {
    if (const auto file = checkpoint_manager_.load(learner_.group().rank() == 0)) restore_checkpoint(*file);
  });
  verify_replicas_match();
}

bool Trainer::is_finished() const {
  return std::ssize(history_) >= plan_.epoch_count || learner_.objective().has_converged(history_);
}

void Trainer::train_epoch(const std::function<void()>& on_step_end) {
  plan_.training_metrics->begin_training(get_job_name());
  const auto end_training_guard = c10::make_scope_exit([&] { plan_.training_metrics->end_training(get_job_name()); });
  const int64_t last_step = (std::ssize(history_) + 1) * plan_.steps_per_epoch;
  const int64_t vote_interval = learner_.group().size() > 1 ? learner_.student().context().get_vote_interval() : 1;
  for (int64_t step_count = 0; step_ < last_step; ++step_count) {
    if (step_count % vote_interval == 0) checkpoint_or_stop_if_due();
    train_step();
    on_step_end();
  }
  drain_pending_steps(0);
  const Stopwatch stopwatch;
  evaluate_epoch();
  plan_.training_metrics->record_phase_time(TrainingPhase::kEvaluation, stopwatch.get_elapsed_seconds());

  NamedTensors state = copy_state_to_host();
  if (get_best_epoch() == std::ssize(history_)) {
    for (const auto& [name, tensor] : learner_.network_state_dict()) best_state_[name] = state.at(name);
  }
  start_checkpoint_write(std::move(state));
  if (is_finished()) wait_for_checkpoint();
}

void Trainer::train_step() {
  const ProcessGroup& group = learner_.group();
  const Watchdog::Guard watchdog_guard = group.arm_watchdog();
  TrainingMetrics& training_metrics = *plan_.training_metrics;
  ++step_;
  Stopwatch stopwatch;
  const Batch batch = [&] {
    const ProfileRange range("data");
    return plan_.augmenter.load_augmented_batch(plan_.loader, plan_.sampler.sample_batch(step_), step_, group.rank(),
                                                group.size());
  }();
  training_metrics.record_phase_time(TrainingPhase::kData, stopwatch.take_lap_seconds());

  const double previous_all_reduce_seconds = group.get_statistics().host_seconds;
  pending_steps_.push_back(learner_.enqueue_step(batch, step_, history_));
  drain_pending_steps(learner_.student().context().get_max_pending_steps());
  const double all_reduce_seconds = group.get_statistics().host_seconds - previous_all_reduce_seconds;
  training_metrics.record_phase_time(TrainingPhase::kAllReduce, all_reduce_seconds);
  training_metrics.record_phase_time(TrainingPhase::kCompute, stopwatch.take_lap_seconds() - all_reduce_seconds);
  training_metrics.record_step(batch.is_padding ? 0 : batch.local_counts.get_total());
}

void Trainer::drain_pending_steps(size_t max_pending_count) {
  for (; pending_steps_.size() > max_pending_count; pending_steps_.pop_front()) {
    const NamedLosses losses = learner_.wait_for_losses(pending_steps_.front());
    loss_sums_.resize(losses.size());
    for (size_t i = 0; i < losses.size(); ++i)
      loss_sums_[i] = {losses[i].first, loss_sums_[i].second + losses[i].second};
    plan_.training_metrics->record_loss(get_job_name(), losses.front().second, pending_steps_.front().learning_rate);
  }
}

// Clocks and signals differ between ranks, so the decisions to save and to stop are all-reduced.
void Trainer::checkpoint_or_stop_if_due() {
  const bool is_due = checkpoint_timer_.get_elapsed_seconds() >= plan_.checkpoint_interval_seconds;
  const bool is_stop_requested = learner_.student().context().stop_token.stop_requested();
  const at::Tensor votes = at::tensor({is_stop_requested ? 1.0 : 0.0, is_due ? 1.0 : 0.0}, at::kDouble);
  learner_.group().all_reduce(votes);
  if (!votes.any().item<bool>()) return;
  drain_pending_steps(0);
  if (!loss_sums_.empty()) start_checkpoint_write(copy_state_to_host());
  if (votes[0].item<double>() == 0) return;
  wait_for_checkpoint();
  throw make_interrupted_error();
}

void Trainer::evaluate_epoch() {
  const ProfileRange range("evaluation");
  EpochRecord record{.epoch = std::ssize(history_) + 1, .step = step_};
  for (const auto& [name, sum] : loss_sums_)
    record.losses.emplace_back(name, sum / static_cast<double>(plan_.steps_per_epoch));
  record.learning_rate = learner_.objective().compute_schedule(step_, history_).learning_rate;
  record.fold_loss = learner_.objective().compute_fold_loss(learner_.student());
  for (const auto& [name, network] : learner_.get_networks()) {
    if (plan_.selection_dataset.clips.empty()) continue;
    const at::Tensor scores = predict_clips(*network, plan_.selection_dataset.clips, plan_.loader, learner_.group(),
                                            {.precision = InferencePrecision::kTraining});
    record.selection_dataset_name = plan_.selection_dataset.name;
    record.metrics_by_network[name] =
        compute_dataset_metrics(scores, plan_.selection_dataset, network->spec(), MetricDetail::kBrief);
  }
  history_.push_back(record);
  loss_sums_.clear();
}

int64_t Trainer::get_best_epoch() const {
  if (plan_.selects_last_epoch || plan_.selection_dataset.clips.empty()) return std::ssize(history_);
  return history_.rend() -
         std::ranges::max_element(history_.rbegin(), history_.rend(), {}, &EpochRecord::get_selection_score);
}

Network Trainer::get_best_network(const std::string& name) const {
  Network network = learner_.get_networks().at(name)->clone();
  copy_tensors(best_state_, add_name_prefix(name + '.', network.parameter_store().state_dict()), "the checkpoint");
  return network;
}

void Trainer::verify_replicas_match() const {
  for (const auto& [name, network] : learner_.get_networks()) {
    learner_.group().check_equal_across_ranks(network->parameter_store().flat_parameters(),
                                              format_string("the {}'s weights", name));
  }
}

NamedTensors Trainer::copy_state_to_host() const {
  const ProfileRange range("checkpoint");
  const Stopwatch stopwatch;
  verify_replicas_match();
  NamedTensors state = learner_.network_state_dict();
  state.merge(learner_.optimizer_state_dict());
  state = copy_to_host(state);
  plan_.training_metrics->record_phase_time(TrainingPhase::kCheckpoint, stopwatch.get_elapsed_seconds());
  return state;
}

void Trainer::start_checkpoint_write(NamedTensors state) {
  wait_for_checkpoint();
  checkpoint_timer_ = {};
  if (learner_.group().rank() != 0) return;
  TensorFile file{.tensors = std::move(state)};
  file.tensors.merge(add_name_prefix("best.", best_state_));
  file.metadata["progress"] = Json(TrainingProgress{step_, loss_sums_, history_}).dump();
  checkpoint_write_ = std::async(std::launch::async, [this, file = std::move(file), history = history_, step = step_] {
    const ProfileRange range("checkpoint write");
    check_state_is_finite(file.tensors, history, step);
    checkpoint_manager_.save(file);
    write_history(plan_.output_directory, history);
    plan_.training_metrics->record_checkpoint(get_job_name());
  });
}

void Trainer::wait_for_checkpoint() {
  const Stopwatch stopwatch;
  learner_.group().run_and_propagate_errors([&] {
    if (checkpoint_write_.valid()) checkpoint_write_.get();
  });
  plan_.training_metrics->record_phase_time(TrainingPhase::kCheckpoint, stopwatch.get_elapsed_seconds());
}

void Trainer::restore_checkpoint(const TensorFile& file) {
  const std::string source = "the checkpoint in " + plan_.output_directory.string();
  copy_tensors(file.tensors, learner_.network_state_dict(), source);
  copy_tensors(file.tensors, learner_.optimizer_state_dict(), source);
  best_state_ = extract_by_prefix("best.", file.tensors);
  auto progress = Json::parse(file.metadata.at("progress")).get<TrainingProgress>();
  step_ = progress.step;
  loss_sums_ = std::move(progress.loss_sums);
  history_ = std::move(progress.history);
  if (learner_.group().rank() == 0 && count_logged_epochs(plan_.output_directory) != std::ssize(history_))
    write_history(plan_.output_directory, history_);
}

}  // namespace sed
