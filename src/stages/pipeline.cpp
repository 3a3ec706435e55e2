#include "stages/pipeline.h"

#include <ATen/Parallel.h>

#include <algorithm>

#include "config/toml.h"
#include "experiment/dataset_summary.h"
#include "experiment/initialization.h"
#include "experiment/manifest.h"
#include "experiment/metrics_exporter.h"
#include "experiment/results.h"
#include "report/page.h"
#include "runtime/profile_range.h"
#include "stages/preprocess.h"
#include "stages/stage_table.h"
#include "telemetry/log.h"

namespace sed {
namespace {

/// Without --config, an existing run keeps its settings, and a new run uses `small`, or `demo` if there is no --data.
std::pair<Settings, RunDirectory> resolve_request(const PipelineRequest& request) {
  std::string config = request.config;
  std::vector<std::string> overrides = request.overrides;
  if (config.empty()) config = request.data_directory.empty() ? "demo" : "small";
  const RunDirectory run_directory(request.output_directory.empty() ? "runs" / fs::path(config).stem()
                                                                    : fs::path(request.output_directory));
  if (request.config.empty() && !request.output_directory.empty() && path_exists(run_directory.get_manifest_path()) &&
      path_exists(run_directory.get_config_path())) {
    config = run_directory.get_config_path();
    // run.metrics_host is not inherited, so that each launch must opt in to exposing the metrics server.
    overrides.insert(overrides.begin(), format_string("run.metrics_host=\"{}\"", RunSettings().metrics_host));
  }
  Settings settings = load_settings(config, overrides);
  if (!request.data_directory.empty()) settings.data.root = fs::absolute(request.data_directory).string();
  if (!request.init_model.empty()) settings.stage1.init = fs::absolute(request.init_model).string();
  apply_pretrained_config(settings, request.overrides, run_directory);
  settings.validate();
  find_architecture(settings.model, settings.features);
  return {settings, run_directory};
}

void validate_stage_config(const Settings& settings, const std::string& last_stage) {
  if (last_stage == "distil" && settings.distil.epochs == 0)
    throw InputError(
        "distil.epochs is 0, so nothing would be distilled. Set it to a positive value, such as --set "
        "distil.epochs=10");
  if (settings.model.mask_by_tags && settings.stage2.weak_weight == 0 && !settings.stage2.betas.empty())
    throw InputError(
        "model.mask_by_tags requires stage 2 to train the tags, but stage2.weak_weight is 0. Set stage2.weak_weight "
        "above 0");
}

/// Called before the manifest is written, so that a corrected command can reuse the run directory.
void validate_batch_labels(const Settings& settings, const Corpus& corpus) {
  // Sampler throws if a batch would have no labelled clips.
  const Clips batch = BatchSampler(corpus.training_clips, settings.batch, RngKey(0)).sample_batch(1);
  if (settings.model.mask_by_tags && !std::ranges::contains(batch, DatasetRole::kWeak, &Clip::role))
    throw InputError("model.mask_by_tags needs weak clips to train the tags, and a batch has none");
}

const char* describe_device(const ExecutionContext& context) {
  if (context.device.is_cuda()) return "GPUs";
  return context.is_gpu ? "emulated GPUs" : "CPUs";
}

void run_stages(const RunContext& run, const std::string& last_stage) {
  bool has_run_any_stage = false;
  for (const StageDefinition& stage : get_stages()) {
    const ProfileRange range(stage.name.c_str());
    if (run_stage_if_incomplete(run, stage)) {
      has_run_any_stage = true;
      run.world.run_on_root([&] { write_results(run); });
    }
    if (stage.name == last_stage) break;
  }
  if (!has_run_any_stage) log::info("All requested stages are already complete.");
}

PipelineResult collect_pipeline_result(const RunContext& run) {
  PipelineResult result{.directory = run.directory, .results = write_results(run)};
  for (const EvaluationDataset* dataset : run.corpus.get_evaluation_datasets())
    result.dataset_names.push_back(dataset->name);
  if (!run.corpus.selection_dataset.clips.empty()) result.selection_dataset_name = run.corpus.selection_dataset.name;
  result.is_postprocessing_tuned = run.settings.events.tune;
  result.has_report = path_exists(run.directory.get_report_path()) && can_write_page(run.directory.get_report_path());
  return result;
}

}  // namespace

PipelinePlan plan_pipeline(const Communicator& world, const PipelineRequest& request, const std::string& last_stage) {
  Settings settings;
  RunDirectory run_directory;
  world.run_and_propagate_errors([&] {
    std::tie(settings, run_directory) = resolve_request(request);
    validate_stage_config(settings, last_stage);
    if (last_stage == kPreprocessStage) {
      settings.run.device = "cpu";
      if (!path_exists(run_directory.get_manifest_path())) validate_recording_table_paths(run_directory);
      return;
    }
    resolve_automatic_settings(run_directory, settings);
    validate_against_manifest(run_directory, settings, get_stages());
    validate_recording_table_paths(run_directory);
  });
  return {std::move(settings), std::move(run_directory), last_stage};
}

std::optional<PipelineResult> run_pipeline(const Communicator& world, ExecutionContext context,
                                           const PipelinePlan& plan) {
  const auto& [settings, run_directory, last_stage] = plan;
  const ExecutionGuard execution_guard(context);
  context.infers_in_bf16 = false;
  log::info("{}: {} rank(s) of {} thread(s), on {}, in {}", run_directory.root().string(), world.size(),
            at::get_num_threads(), describe_device(context), get_precision_name(context.precision));

  const Corpus corpus = prepare_corpus(world, context.stop_token, settings, run_directory);
  if (last_stage == kPreprocessStage) {
    world.run_on_root([&] {
      // A run that has a manifest has written its own recording tables.
      if (!path_exists(run_directory.get_manifest_path())) write_recording_tables(run_directory, corpus);
    });
    return std::nullopt;
  }
  world.run_and_propagate_errors([&] { validate_batch_labels(settings, corpus); });
  LaunchRegistration registration;
  const int launch_number = std::stoi(world.run_on_root_and_broadcast([&] {
    registration = register_launch(run_directory, settings, get_stages(), corpus);
    return std::to_string(registration.launch_index);
  }));

  const RunContext run(world, settings, run_directory, context, corpus);
  const MetricsExporter monitor(run, launch_number);
  try {
    run_stages(run, last_stage);
  } catch (const Error& error) {
    if (error.get_status() != ExitStatus::kFailure) monitor.remove_target_file();
    throw;
  }
  monitor.remove_target_file();
  std::optional<PipelineResult> result;
  world.run_on_root([&] { result = collect_pipeline_result(run); });
  return result;
}

}  // namespace sed
