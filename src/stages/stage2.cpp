#include <algorithm>
#include <stop_token>
#include <thread>

#include "base/parallel.h"
#include "base/watchdog.h"
#include "data/split.h"
#include "distributed/heartbeat_monitor.h"
#include "experiment/task_queue.h"
#include "models/model_file.h"
#include "stages/stages.h"
#include "telemetry/log.h"
#include "training/self_training.h"

namespace sed {
namespace {

/// The inputs that all stage-2 jobs share.
struct JobInputs {
  const Network& student;
  BatchLoader loader;            // includes the pseudo-labels
  std::stop_source stop_source;  // of the stop token in `student`'s context
};

/// The trainer depends on neither the rank nor the other jobs, so any worker produces the same result.
Trainer make_job_trainer(const RunContext& run, const JobInputs& inputs, const Stage2Job& job) {
  const Stage2Settings& settings = run.settings.stage2;
  const RngKey seed(run.settings.seed);
  const FoldSplit split = split_fold(run.corpus.training_clips, job.fold, settings.folds, seed / "folds");
  const RngKey key = seed / job.name;
  TrainingPlan plan =
      run.make_training_plan(settings, job.directory, split.training_clips, run.settings.batch, inputs.loader, key);
  auto objective =
      std::make_unique<SelfTraining>(settings, job.beta, split.validation_clips, plan.loader, plan.steps_per_epoch);
  return {Learner(inputs.student.clone(), std::move(objective), ProcessGroup(), key / "dropout", run.settings.muon),
          std::move(plan)};
}

void save_job_outputs(const RunContext& run, const JobInputs& inputs, const Stage2Job& job, const Trainer& trainer) {
  const Network best_student = trainer.get_best_network("student");
  const NamedTensors scores = run.predict_evaluation_datasets(best_student, inputs.loader, ProcessGroup());
  const EvaluationResult evaluation = run.evaluate_scores(scores);
  const ModelResult result{.epoch_count = std::ssize(trainer.history()),
                           .best_epoch = trainer.get_best_epoch(),
                           .datasets = evaluation.datasets};
  save_model(job.get_model_path(), evaluation.spec, {best_student.parameter_store().state_dict()});
  write_safetensors(job.get_scores_path(), Stage2Job::kScoresFormat, {.tensors = scores});
  write_json(job.get_result_path(), result);
}

/// On a GPU, reading a checkpoint and capturing the graphs can take as long as an epoch. So a worker keeps its job for
/// at least this long before it returns to the queue.
double get_min_hold_seconds(const ExecutionContext& context) { return context.is_gpu ? 10 : 0; }

/// Trains `job` for one or more epochs. An error specific to the job, such as divergence, is recorded and fails only
/// that job. Disk, memory, device and communication errors propagate and end the run.
void train_job_epochs(const RunContext& run, const JobInputs& inputs, const Stage2Job& job) {
  try {
    Trainer trainer = make_job_trainer(run, inputs, job);
    for (const Stopwatch hold_time; !trainer.is_finished();) {
      trainer.train_epoch();
      log::log_on_this_rank("{} {} (rank {})", job.name,
                            format_epoch_summary(trainer.history().back(), run.settings.stage2.epochs),
                            run.world.rank());
      if (hold_time.get_elapsed_seconds() >= get_min_hold_seconds(run.context)) break;
    }
    trainer.wait_for_checkpoint();
    if (trainer.is_finished()) save_job_outputs(run, inputs, job, trainer);
  } catch (const DiskError&) {
    throw;
  } catch (const RankTimeoutError&) {
    throw;
  } catch (const Error& error) {
    if (get_exit_status(error) == ExitStatus::kInterrupted) return;
    log::log_on_this_rank("warning: the job {} failed: {}", job.name, error.what());
    write_json(job.get_failure_path(), {{"error", error.what()}});
  }
}

/// Takes jobs from the queue until all have succeeded or failed. `send_heartbeat` is called on every batch load and
/// queue poll.
void run_job_worker(const RunContext& run, JobInputs inputs, const std::function<void()>& send_heartbeat) {
  inputs.loader.on_batch_loaded = [&] {
    run.loader.on_batch_loaded();
    send_heartbeat();
  };
  std::vector<Task> tasks;
  tasks.reserve(run.jobs.size());
  for (const Stage2Job& job : run.jobs) {
    tasks.push_back({.lease_directory = run.directory.get_lease_directory() / job.name,
                     .is_finished = [&] { return job.has_succeeded() || job.has_failed(); },
                     .count_completed_units = [&] { return count_logged_epochs(job.directory); },
                     .run_next_unit = [&] { train_job_epochs(run, inputs, job); }});
  }
  run_task_queue(tasks, [&] {
    send_heartbeat();
    return inputs.stop_source.stop_requested();
  });
}

/// Runs `run_job_worker` on run.jobs_per_rank threads, which have separate streams and share one copy of the features.
/// The main thread sends the rank's heartbeats, and every other thread has its own watchdog.
void run_worker_threads(const RunContext& run, const JobInputs& inputs, HeartbeatMonitor& heartbeat_monitor) {
  const RunSettings& settings = run.settings.run;
  const auto run_worker = [&, main_thread_id = std::this_thread::get_id()] {
    if (std::this_thread::get_id() == main_thread_id) {
      run_job_worker(run, inputs, [&] { heartbeat_monitor.poll_heartbeat(); });
      return;
    }
    Watchdog watchdog(settings.deadline_seconds,
                      format_string("a stage-2 job has made no progress for {} s. Run the same "
                                    "command to resume, or increase run.deadline_seconds",
                                    settings.deadline_seconds));
    const Watchdog::Guard watchdog_guard = watchdog.arm();
    const ExecutionGuard execution_guard(run.context);
    run_job_worker(run, inputs, [&] { watchdog.reset_timer(); });
  };
  parallel_for_each_index(settings.jobs_per_rank, static_cast<int>(settings.jobs_per_rank), [&](size_t) {
    try {
      run_worker();
    } catch (...) {
      inputs.stop_source.request_stop();  // the other workers save checkpoints and exit
      throw;
    }
  });
}

}  // namespace

bool prepare_stage2_jobs(const RunContext& run) {
  const auto reset_incomplete_jobs = [&] {
    for (const Stage2Job& job : run.jobs) {
      fs::remove(job.get_failure_path());  // every launch retries the failed jobs
      if (job.has_succeeded() && !verify_tensor_files({job.get_model_path(), job.get_scores_path()}))
        fs::remove(job.get_result_path());
    }
    return std::to_string(std::ranges::count(run.jobs, false, &Stage2Job::has_succeeded));
  };
  const std::string pending_count = run.world.run_on_root_and_broadcast(reset_incomplete_jobs);
  if (pending_count == "0") return false;
  log::info("Stage 2: {} of {} jobs to do, of up to {} epochs each", pending_count, run.jobs.size(),
            run.settings.stage2.epochs);
  return true;
}

void train_stage2(const RunContext& run) {
  // The jobs stop at the caller's request, at another rank's, or when a worker fails.
  const std::stop_source stop_source;
  const std::stop_callback forward_stop_request(run.context.stop_token, [&] { stop_source.request_stop(); });
  ExecutionContext job_context = run.context;
  job_context.stop_token = stop_source.get_token();

  std::vector<Network> student;
  at::Tensor pseudo_labels;
  run.world.run_and_propagate_errors([&] {
    student = load_model(run.directory.get_stage1_model_path("student"), job_context);
    pseudo_labels = load_pseudo_labels(run);
  });
  const BatchLoader loader = run.make_pseudo_label_loader(pseudo_labels);
  HeartbeatMonitor heartbeat_monitor(run.world, stop_source);
  run_worker_threads(run, {student.front(), loader, stop_source}, heartbeat_monitor);
  heartbeat_monitor.wait_for_all_ranks();
  if (run.world.all_reduce_any(stop_source.stop_requested())) throw make_interrupted_error();
  run.world.run_on_root([&] {
    if (std::ranges::any_of(run.jobs, &Stage2Job::has_succeeded)) return;
    throw Error(ExitStatus::kFailure, format_string("every stage-2 job failed. The first job's error is in {}",
                                                    run.jobs.front().get_failure_path().string()));
  });
}

}  // namespace sed
