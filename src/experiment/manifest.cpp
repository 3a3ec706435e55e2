#include "experiment/manifest.h"

#include <algorithm>
#include <optional>

#include "base/backoff.h"
#include "base/text.h"
#include "config/schema.h"
#include "config/toml.h"
#include "experiment/dataset_summary.h"
#include "experiment/job_grid.h"
#include "experiment/run_outputs.h"
#include "runtime/execution_context.h"
#include "serialization/file_format.h"
#include "telemetry/log.h"

namespace sed {
namespace {

constexpr FileFormat kManifestFormat{"sed_dist run", 1};
constexpr std::string_view kLaunchLeasePrefix = "present-";

using Digests = std::map<std::string, std::string>;

struct Manifest {
  Settings settings;
  ManifestData data;
  int64_t decoder_version = 1;  // the default for a run.json without this key
  bool uses_soft_labels = false;
};

// Not a designated initializer: GCC 16 destroys a brace-initialized nested aggregate twice if a later member throws.
std::optional<Manifest> read_manifest(const RunDirectory& run_directory) try {
  if (!path_exists(run_directory.get_manifest_path())) return std::nullopt;
  const Json json = read_json(run_directory.get_manifest_path());
  kManifestFormat.validate(run_directory.get_manifest_path(), json.is_object() ? json.value("format", "") : "",
                           json.is_object() ? json.value("format_version", 0) : 0);
  Manifest manifest;
  json.at("data").get_to(manifest.data.digests);
  if (json.contains("split")) manifest.data.split = json.at("split").get<DataSplit>();
  if (json.contains("decoder_version")) {
    const Json& version = json.at("decoder_version");
    if (!version.is_number_integer())
      throw CorruptFileError(run_directory.get_manifest_path(), "decoder_version is not an integer");
    version.get_to(manifest.decoder_version);
  }
  manifest.uses_soft_labels = json.value("soft_labels", false);
  manifest.settings.ensemble.compare_stage1 = false;  // as in the releases that did not have this key
  for (const auto& [key, value] : json.at("settings").items())
    set_field(manifest.settings, key, value, run_directory.get_manifest_path().string());
  return manifest;
} catch (const Json::exception& error) {
  throw CorruptFileError(run_directory.get_manifest_path(), error.what());
}

/// Whether changing `key` leaves the experiment the same. Data paths may change, because data is identified by its
/// digest.
bool is_same_experiment(const std::string& key, const Json& old_value, const Json& new_value) {
  if (key == "data.sets") {
    return std::ranges::equal(old_value, new_value, [](const Json& old_dataset, const Json& new_dataset) {
      return old_dataset["name"] == new_dataset["name"] && old_dataset["role"] == new_dataset["role"];
    });
  }
  if (key == "stage1.init" || key == "stage1.backbone") {
    const auto normalise_path = [](const std::string& path) { return (fs::weakly_canonical(path) / "").parent_path(); };
    return !old_value.get<std::string>().empty() && !new_value.get<std::string>().empty() &&
           normalise_path(old_value) == normalise_path(new_value);
  }
  return key.starts_with("run.") || key == "data.root" || key == "data.features";
}

void throw_if_different(const RunDirectory& run_directory, const std::vector<std::string>& differences) {
  if (differences.empty()) return;
  throw InputError(
      "{} contains a different experiment:\n  {}\nA run can only be extended with more βs, or with more epochs in a "
      "stage whose cool_down is 0. Use another --out",
      run_directory.root().string(), join(differences, "\n  "));
}

std::vector<std::string> list_data_differences(const Digests& old_digests, const Digests& new_digests) {
  std::vector<std::string> differences;
  for (const auto& [dataset_name, digest] : old_digests) {
    if (!new_digests.contains(dataset_name)) {
      differences.push_back(format_string("dataset '{}' was removed", dataset_name));
    } else if (new_digests.at(dataset_name) != digest) {
      differences.push_back(format_string("the audio or the labels of dataset '{}' have changed", dataset_name));
    }
  }
  for (const auto& entry : new_digests) {
    if (!old_digests.contains(entry.first)) differences.push_back(format_string("dataset '{}' was added", entry.first));
  }
  return differences;
}

void require_no_active_launches(const RunDirectory& run_directory) {
  for (const fs::path& entry : list_directory(run_directory.get_lease_directory())) {
    if (!entry.filename().string().starts_with(kLaunchLeasePrefix) || FileLease::acquire_unless_alive(entry)) continue;
    throw InputError("{} is still running in {} with fewer epochs or βs. Stop it first, or wait for it",
                     FileLease::describe_holder(entry), run_directory.root().string());
  }
}

/// Throws if a directory without a manifest holds a file that a run would overwrite.
void require_no_outputs(const RunDirectory& run_directory, const Settings& settings, StageDefinitions stages) {
  std::vector<fs::path> paths = {run_directory.get_config_path(), run_directory.get_results_path()};
  for (const StageDefinition& stage : stages) {
    std::ranges::copy(list_stage_paths(stage, run_directory, settings), std::back_inserter(paths));
  }
  std::erase(paths, run_directory.get_report_path());  // a foreign page is kept, with a warning
  for (const fs::path& path : paths) {
    if (!path_exists(path) || path_exists(run_directory.get_manifest_path()))
      continue;  // another launch may be starting
    throw InputError("{} already exists, and {} is not a run directory: it has no run.json. Use another --out",
                     path.string(), run_directory.root().string());
  }
}

}  // namespace

std::optional<ManifestData> read_manifest_data(const RunDirectory& run_directory) {
  return read_manifest(run_directory).transform([](const Manifest& manifest) { return manifest.data; });
}

std::optional<Settings> read_manifest_settings(const RunDirectory& run_directory) {
  const std::optional<Manifest> manifest = read_manifest(run_directory);
  return manifest ? std::optional(manifest->settings) : std::nullopt;
}

int read_decoder_version(const RunDirectory& run_directory) {
  const std::optional<Manifest> manifest = read_manifest(run_directory);
  const int64_t version = manifest ? manifest->decoder_version : kDecoderVersion;
  if (version >= 1 && version <= kDecoderVersion) return static_cast<int>(version);
  throw InputError("{} has decoder_version {}, but this program supports 1 to {}. Use a newer sed_dist",
                   run_directory.get_manifest_path().string(), version, kDecoderVersion);
}

bool read_uses_soft_labels(const RunDirectory& run_directory) {
  const std::optional<Manifest> manifest = read_manifest(run_directory);
  return !manifest || manifest->uses_soft_labels;
}

void resolve_automatic_settings(const RunDirectory& run_directory, Settings& settings) {
  const std::optional<Manifest> manifest = read_manifest(run_directory);
  settings.precision =
      manifest && settings.precision == "auto" ? manifest->settings.precision : resolve_precision(settings.precision);
  if (!manifest) return;
  int64_t& median_frames = settings.events.rule.median_frames;
  if (median_frames == 0) median_frames = manifest->settings.events.rule.median_frames;
  // A run from before 0.5.0 records false, and its original command now yields the default, true. An explicit true is
  // indistinguishable from that default, so it is overridden with a warning instead of being refused.
  if (settings.ensemble.compare_stage1 && !manifest->settings.ensemble.compare_stage1) {
    log::warn("this run keeps ensemble.compare_stage1=false, with which it began. For true, use a new --out");
    settings.ensemble.compare_stage1 = false;
  }
}

void validate_against_manifest(const RunDirectory& run_directory, const Settings& settings, StageDefinitions stages) {
  const std::optional<Manifest> manifest = read_manifest(run_directory);
  if (!manifest) {
    require_no_outputs(run_directory, settings, stages);
    return;
  }
  const Json old_fields = get_all_fields(manifest->settings);
  const Json new_fields = get_all_fields(settings);
  std::vector<std::string> differences;
  for (const auto& [key, value] : new_fields.items()) {
    if (value == old_fields[key] || is_same_experiment(key, old_fields[key], value) ||
        is_valid_extension(stages, key, old_fields, new_fields))
      continue;
    differences.push_back(format_string("{} was {}, and is now {}", key, old_fields[key].dump(), value.dump()));
  }
  throw_if_different(run_directory, differences);
  validate_run_outputs(run_directory);
}

bool is_launch_active(const RunDirectory& run_directory, int launch_index) {
  return FileLease::is_held(run_directory.get_lease_directory() /
                            format_string("{}{}", kLaunchLeasePrefix, launch_index));
}

LaunchRegistration register_launch(const RunDirectory& run_directory, const Settings& settings, StageDefinitions stages,
                                   const Corpus& corpus) {
  std::unique_ptr<FileLease> manifest_lease;
  Backoff backoff(/*initial_seconds=*/0.02, /*max_seconds=*/1);
  while (!(manifest_lease = FileLease::acquire_unless_alive(run_directory.get_lease_directory() / "record")))
    backoff.wait();

  validate_against_manifest(run_directory, settings, stages);
  if (const std::optional<Manifest> manifest = read_manifest(run_directory)) {
    throw_if_different(run_directory, list_data_differences(manifest->data.digests, corpus.digests));
    if (const auto stale_paths = list_stale_after_extension(stages, run_directory, manifest->settings, settings);
        !stale_paths.empty()) {
      require_no_active_launches(run_directory);
      archive_outputs(run_directory, stale_paths);
    }
  }
  write_json(run_directory.get_manifest_path(), {{"format", kManifestFormat.name},
                                                 {"format_version", kManifestFormat.version},
                                                 {"decoder_version", read_decoder_version(run_directory)},
                                                 {"soft_labels", read_uses_soft_labels(run_directory)},
                                                 {"settings", get_all_fields(settings)},
                                                 {"data", corpus.digests},
                                                 {"split", corpus.split}});
  write_file_if_changed(run_directory.get_config_path(), to_toml(settings));
  write_recording_tables(run_directory, corpus);
  remove_stale_temporary_files(run_directory.root());
  remove_stale_temporary_files(run_directory.get_features_directory());
  for (const StageDefinition& stage : stages) {
    if (stage.get_directory != nullptr) remove_stale_temporary_files((run_directory.*stage.get_directory)());
  }
  for (const Stage2Job& job : make_job_grid(settings.stage2, run_directory))
    remove_stale_temporary_files(job.directory);

  for (int launch_index = 0;; ++launch_index) {
    if (auto lease = FileLease::try_acquire(run_directory.get_lease_directory() /
                                            format_string("{}{}", kLaunchLeasePrefix, launch_index)))
      return {launch_index, std::move(lease)};
  }
}

}  // namespace sed
