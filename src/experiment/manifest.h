#pragma once

#include <memory>
#include <optional>

#include "data/corpus.h"
#include "experiment/file_lease.h"
#include "experiment/stage_definition.h"
#include "serialization/run_directory.h"

// One run directory holds one experiment. Its manifest, run.json, stores the settings and the dataset digests.
namespace sed {

/// Returns nullopt if `run_directory` has no manifest.
std::optional<Settings> read_manifest_settings(const RunDirectory& run_directory);

std::optional<ManifestData> read_manifest_data(const RunDirectory& run_directory);

/// Returns the audio decoder version that the run began with, or the current one for a new run.
int read_decoder_version(const RunDirectory& run_directory);

/// Returns whether confidences are training targets: true for a new run, and false for one that began under 0.5.0 or
/// earlier, which keeps its thresholded labels.
bool read_uses_soft_labels(const RunDirectory& run_directory);

/// Resolves the settings whose defaults depend on the program version, the hardware or the data. An existing run keeps
/// the values in its manifest.
void resolve_automatic_settings(const RunDirectory& run_directory, Settings& settings);

/// Throws an InputError that lists the differences, unless the run is new, or `settings` match the manifest or only add
/// epochs or βs. Also throws if an output path holds a file that sed_dist did not write.
void validate_against_manifest(const RunDirectory& run_directory, const Settings& settings, StageDefinitions stages);

/// Marks one launch (one invocation of the program, with all its ranks) as active in a run directory.
struct LaunchRegistration {
  int launch_index = 0;  // the lowest index not in use at registration
  std::unique_ptr<FileLease> lease;
};

bool is_launch_active(const RunDirectory& run_directory, int launch_index);

/// Validates the settings and the data against the manifest, archives the outputs that added epochs or βs make stale,
/// and updates the manifest. While the returned lease is held, no other launch can add epochs or βs.
LaunchRegistration register_launch(const RunDirectory& run_directory, const Settings& settings, StageDefinitions stages,
                                   const Corpus& corpus);

}  // namespace sed
