#include "stages/preprocess.h"

#include <algorithm>

#include "base/stopwatch.h"
#include "base/text.h"
#include "data/band_validation.h"
#include "experiment/dataset_summary.h"
#include "experiment/decoding_policy.h"
#include "experiment/manifest.h"
#include "experiment/stage_lease.h"
#include "models/model_spec.h"
#include "synthesis/builtin_corpus.h"
#include "telemetry/log.h"

namespace sed {
namespace {

DataSettings resolve_data_settings(const Communicator& world, const std::stop_token& stop_token,
                                   const DataSettings& settings, const RunDirectory& run_directory) {
  if (!settings.root.empty() || !settings.sets.empty()) return settings;
  const fs::path root = run_directory.get_builtin_corpus_directory();
  log::info("No data was given, so this run uses the built-in corpus of synthetic sounds, in {}", root.string());
  run_stage_with_lease(
      world, stop_token, run_directory, "corpus", ContentionPolicy::kFail, [&] { return has_builtin_corpus(root); },
      [&] { world.run_on_root([&] { write_builtin_corpus(root); }); });
  return {.root = root, .rename_labels = settings.rename_labels, .ignore_labels = settings.ignore_labels};
}

/// Rank 0 splits the recordings, and broadcasts the split to the other ranks.
std::unique_ptr<Corpus> load_corpus(const Communicator& world, const std::vector<AnnotatedDataset>& datasets,
                                    const std::vector<PlannedShard>& plan, const Settings& settings,
                                    const RunDirectory& run_directory) {
  std::unique_ptr<Corpus> corpus;
  const Json message = Json::parse(world.run_on_root_and_broadcast([&] {
    corpus = std::make_unique<Corpus>(datasets, plan, settings, read_manifest_data(run_directory));
    return Json::array({corpus->digests, corpus->split}).dump();
  }));
  world.run_and_propagate_errors([&] {
    if (!corpus)
      corpus =
          std::make_unique<Corpus>(datasets, plan, settings, ManifestData{message[0], message[1].get<DataSplit>()});
  });
  return corpus;
}

void log_audio_warnings(const std::vector<AnnotatedDataset>& datasets, const std::vector<PlannedShard>& plan,
                        const Corpus& corpus) {
  constexpr int64_t kMaxLineCount = 100;
  int64_t warning_count = 0;
  for (size_t index = 0; index < plan.size(); ++index) {
    for (const Recording& recording : corpus.shards[index].index().recordings) {
      if (recording.warning.empty() || ++warning_count > kMaxLineCount) continue;
      log::warn("{}: {}", (datasets[plan[index].dataset_index].audio_directory / recording.name).string(),
                recording.warning);
    }
  }
  if (warning_count > kMaxLineCount) log::warn("{} more recordings have such problems", warning_count - kMaxLineCount);
}

}  // namespace

Corpus prepare_corpus(const Communicator& world, const std::stop_token& stop_token, const Settings& settings,
                      const RunDirectory& run_directory) {
  const DataSettings data = resolve_data_settings(world, stop_token, settings.data, run_directory);
  std::vector<AnnotatedDataset> datasets;
  DecodingPolicy policy;
  world.run_and_propagate_errors([&] {
    datasets = load_dataset_annotations(find_datasets(data), read_uses_soft_labels(run_directory));
    policy = restore_decoding_policy(run_directory, datasets);
  });
  world.run_on_root([&] {
    if (!path_exists(run_directory.get_manifest_path())) validate_event_bands(datasets, settings.features.sample_rate);
  });

  const fs::path features_directory =
      settings.data.features.empty() ? run_directory.get_features_directory() : fs::path(settings.data.features);
  const std::vector<PlannedShard> plan = plan_shards(world, datasets, settings.features, features_directory, policy);
  const auto all_shards_exist = [&] {
    return std::ranges::all_of(plan, [](const PlannedShard& shard) { return path_exists(shard.path); });
  };
  const auto build_planned_shards = [&] { build_shards(world, datasets, plan, settings.features, policy, stop_token); };
  const Stopwatch stopwatch;
  if (run_stage_with_lease(world, stop_token, run_directory, "preprocess", ContentionPolicy::kFail, all_shards_exist,
                           build_planned_shards)) {
    log::info("Features are in {} (extracted in {})", features_directory.string(),
              format_duration(stopwatch.get_elapsed_seconds()));
  } else {
    build_planned_shards();  // only validates the existing shards, which needs no lease
  }

  std::unique_ptr<Corpus> corpus = load_corpus(world, datasets, plan, settings, run_directory);
  log_audio_warnings(datasets, plan, *corpus);
  log::info("{}", format_corpus_summary(
                      *corpus, ModelSpec{.features = settings.features, .model = settings.model}.get_frame_grid()));
  return std::move(*corpus);
}

}  // namespace sed
