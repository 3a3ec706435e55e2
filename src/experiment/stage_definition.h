#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"
#include "config/settings.h"
#include "experiment/stage_lease.h"
#include "serialization/run_directory.h"

// The declaration of a pipeline stage, and the completion and invalidation rules that follow from it.
namespace sed {

struct RunContext;

/// The files that become stale when a stage is invalidated. Each value includes the previous one.
enum class Invalidation : uint8_t {
  kNone,
  kDependents,  // all files of the stages that read this one, directly or indirectly
  kOutputs,     // the stage's outputs; its checkpoints are kept, so training resumes
  kDirectory,   // the stage's directory, so training restarts
};

/// A configuration key that may grow in an existing run: a number that increases, or a list that gains elements.
struct ExtensibleKey {
  std::string key;
  Invalidation invalidation;
  std::string blocking_key;  // optional: `key` may grow only while this key is 0
};

struct StageDefinition {
  std::string name;  // of its subcommand and its lease
  std::string help;
  std::vector<std::string> inputs;  // the names of the earlier stages whose outputs it reads
  /// The stage is complete if these files exist and pass their checksums. They are archived in this order.
  std::vector<fs::path> (*list_outputs)(const RunDirectory&, const Settings&) = nullptr;
  /// Optional: the subdirectory that holds the stage's outputs and checkpoints.
  fs::path (RunDirectory::*get_directory)() const = nullptr;
  std::vector<ExtensibleKey> extensible_keys;
  /// nullopt: concurrent launches share the work, so there is no stage lease, and `should_run` tests for completion.
  std::optional<ContentionPolicy> contention_policy;
  /// Optional, collective: returns false to skip the stage.
  bool (*should_run)(const RunContext&) = nullptr;
  /// Optional: a further condition for completion, tested on rank 0 if the outputs are valid.
  bool (*is_up_to_date)(const RunContext&) = nullptr;
  /// Collective.
  void (*run)(const RunContext&) = nullptr;
};

/// Stages in execution order.
using StageDefinitions = std::span<const StageDefinition>;

/// Runs `stage` unless it is skipped or complete, and returns whether it ran. Collective.
bool run_stage_if_incomplete(const RunContext& run, const StageDefinition& stage);

/// Returns the stage's directory, or its outputs if it has none.
std::vector<fs::path> list_stage_paths(const StageDefinition& stage, const RunDirectory& run_directory,
                                       const Settings& settings);

/// Whether `key` is extensible, and its value in `new_fields` extends that in `old_fields`. Both are results of
/// `get_all_fields`.
bool is_valid_extension(StageDefinitions stages, const std::string& key, const Json& old_fields,
                        const Json& new_fields);

/// Returns the paths that are stale once a run's settings are extended from `old_settings` to `new_settings`. The last
/// stage comes first, so that a crash during archiving leaves a consistent run at an earlier stage.
std::vector<fs::path> list_stale_after_extension(StageDefinitions stages, const RunDirectory& run_directory,
                                                 const Settings& old_settings, const Settings& new_settings);

/// Returns the paths that are stale once the stage `stage_name` restarts, in the same order.
std::vector<fs::path> list_stale_after_restart(StageDefinitions stages, const RunDirectory& run_directory,
                                               const Settings& settings, std::string_view stage_name);

}  // namespace sed
