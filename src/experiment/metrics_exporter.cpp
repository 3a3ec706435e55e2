#include "experiment/metrics_exporter.h"

#include <charconv>
#include <cstdlib>

#include "base/hash.h"
#include "base/text.h"
#include "distributed/topology.h"
#include "experiment/file_lease.h"
#include "experiment/manifest.h"
#include "runtime/gpu.h"
#include "telemetry/log.h"

namespace sed {
namespace {

constexpr size_t kMaxLabelLength = 1000;

enum class JobState : uint8_t { kWaiting, kRunning, kDone, kFailed };

JobState get_job_state(const RunContext& run, const Stage2Job& job) {
  if (job.has_succeeded()) return JobState::kDone;
  if (job.has_failed()) return JobState::kFailed;
  return FileLease::is_held(run.directory.get_lease_directory() / job.name) ? JobState::kRunning : JobState::kWaiting;
}

void append_last_epoch_samples(MetricSamples& samples, const fs::path& directory, const MetricLabels& model_labels) {
  const TrainingHistory history = read_history(directory);
  samples.push_back({"epochs", "Finished epochs", static_cast<double>(history.size()), model_labels});
  if (history.empty()) return;
  const EpochRecord& record = history.back();
  const auto add_sample = [&](const char* name, const char* help, double value, MetricLabels labels) {
    labels.insert_range(model_labels);
    samples.push_back({name, help, value, labels});
  };
  for (const auto& [term, loss] : record.get_all_losses())
    add_sample("epoch_loss", "The last epoch's mean loss", loss, {{"term", term}});
  const std::string dataset_name = truncate_text(record.selection_dataset_name, kMaxLabelLength);
  for (const auto& [network, metrics] : record.metrics_by_network) {
    for (const auto& [metric, value] : metrics.values) {
      add_sample("score", "The last epoch's score on the selection set", value,
                 {{"network", network}, {"set", dataset_name}, {"metric", get_metric_name(metric)}});
    }
  }
}

/// Progress is read from the run directory, because jobs move between ranks and launches.
void append_progress_samples(MetricSamples& samples, const RunContext& run) {
  append_last_epoch_samples(samples, run.directory.get_stage1_directory(), {{"model", "stage1"}});
  for (const Stage2Job& job : run.jobs) {
    const MetricLabels labels = {
        {"model", job.name}, {"beta", Json(job.beta).dump()}, {"fold", std::to_string(job.fold)}};
    samples.push_back(
        {"job_state", "0 waiting, 1 running, 2 done, 3 failed", static_cast<double>(get_job_state(run, job)), labels});
    append_last_epoch_samples(samples, job.directory, labels);
  }
}

MetricSamples collect_run_samples(const RunContext& run) {
  MetricSamples samples = run.training_metrics->collect_samples();
  samples.push_back({"checkpoint_interval_seconds", "run.checkpoint_seconds", run.settings.run.checkpoint_seconds});
  try {
    if (run.context.device.is_cuda()) {
      samples.push_back(
          {"memory_bytes", "Memory in use", get_gpu_reserved_bytes(run.context.device), {{"kind", "gpu"}}});
    }
    if (run.world.is_root()) append_progress_samples(samples, run);
  } catch (const std::exception&) {
    return samples;  // a file was removed during the read; the next scrape retries
  }
  return samples;
}

fs::path get_targets_directory(const RunSettings& settings) {
  if (!settings.metrics_targets.empty()) return settings.metrics_targets;
  if (const char* state_home = std::getenv("XDG_STATE_HOME"); state_home != nullptr && *state_home == '/')
    return fs::path(state_home) / "sed_dist/targets";
  const char* home = std::getenv("HOME");
  if (home == nullptr) throw InputError("HOME is not set. Set run.metrics_targets to a directory");
  return fs::path(home) / ".local/state/sed_dist/targets";
}

/// Removes the Prometheus target files left by killed launches of this run, including one that had `launch_index`.
void remove_stale_target_files(const RunContext& run, const std::string& prefix, int launch_index) {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(get_targets_directory(run.settings.run), ignored)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(prefix)) continue;
    int file_launch_index = 0;
    const auto [end, error] =
        std::from_chars(name.data() + prefix.size(), name.data() + name.size(), file_launch_index);
    if (error != std::errc() || *end != '-') continue;  // not of the form PREFIX + "LAUNCH-RANK.json"
    if (file_launch_index == launch_index || !is_launch_active(run.directory, file_launch_index))
      fs::remove(entry, ignored);
  }
}

}  // namespace

MetricsExporter::MetricsExporter(const RunContext& run, int launch_index) {
  const RunSettings& settings = run.settings.run;
  const LocalRankInfo local_rank_info = get_local_rank_info(run.world);
  const std::string run_path = fs::weakly_canonical(run.directory.root());
  const std::string prefix = to_hex(hash_bytes(run_path)) + '-';
  std::string error_message;
  const auto run_and_record_error = [&](const std::function<void()>& action) {
    try {
      if (settings.metrics && error_message.empty()) action();
    } catch (const std::exception& error) {
      error_message = error.what();
    }
  };
  run.world.run_on_root([&] { run_and_record_error([&] { remove_stale_target_files(run, prefix, launch_index); }); });
  run_and_record_error([&] {
    const auto port =
        static_cast<int>(settings.metrics_port == 0 ? 0 : settings.metrics_port + local_rank_info.local_rank);
    const MetricLabels labels = {{"run", truncate_text(run_path, kMaxLabelLength)},
                                 {"host", local_rank_info.hostname},
                                 {"rank", std::to_string(run.world.rank())},
                                 {"launch", std::to_string(launch_index)}};
    server_ = std::make_unique<MetricsServer>(settings.metrics_host, port, labels,
                                              [&run] { return collect_run_samples(run); });
    target_file_path_ =
        get_targets_directory(settings) / format_string("{}{}-{}.json", prefix, launch_index, run.world.rank());
    server_->write_target_file(target_file_path_, local_rank_info.hostname);
  });
  std::vector<std::string> error_messages = run.world.all_gather(error_message);
  std::erase(error_messages, "");
  if (error_messages.empty()) return;
  log::warn("{} rank(s) cannot serve metrics to Prometheus, and continue without them: {}", error_messages.size(),
            error_messages.front());
}

void MetricsExporter::remove_target_file() const {
  std::error_code ignored;
  fs::remove(target_file_path_, ignored);
}

}  // namespace sed
