#include "experiment/stage_definition.h"

#include <algorithm>
#include <set>

#include "config/schema.h"
#include "experiment/run.h"

namespace sed {
namespace {

bool is_stage_complete(const RunContext& run, const StageDefinition& stage) {
  std::vector<fs::path> tensor_paths;
  for (const fs::path& path : stage.list_outputs(run.directory, run.settings)) {
    if (!path_exists(path)) return false;
    if (path.extension() == ".safetensors") tensor_paths.push_back(path);
  }
  return verify_tensor_files(tensor_paths) && (stage.is_up_to_date == nullptr || stage.is_up_to_date(run));
}

bool has_grown(const Json& old_value, const Json& new_value) {
  return old_value.is_array() ? new_value.size() > old_value.size() : new_value > old_value;
}

/// Propagates `get_invalidation` of each stage to the stages that read it, and returns the stale paths.
std::vector<fs::path> list_stale_paths(StageDefinitions stages, const RunDirectory& run_directory,
                                       const Settings& settings,
                                       const std::function<Invalidation(const StageDefinition&)>& get_invalidation) {
  std::set<std::string> invalidated_stages;
  std::vector<fs::path> stale_paths;
  for (const StageDefinition& stage : stages) {
    const bool has_stale_input =
        std::ranges::any_of(stage.inputs, [&](const std::string& input) { return invalidated_stages.contains(input); });
    const Invalidation invalidation = has_stale_input ? Invalidation::kDirectory : get_invalidation(stage);
    if (invalidation == Invalidation::kNone) continue;
    invalidated_stages.insert(stage.name);
    if (invalidation == Invalidation::kDependents) continue;
    const std::vector<fs::path> paths = invalidation == Invalidation::kOutputs
                                            ? stage.list_outputs(run_directory, settings)
                                            : list_stage_paths(stage, run_directory, settings);
    stale_paths.insert(stale_paths.begin(), paths.begin(), paths.end());
  }
  // results.json belongs to no stage, and summarises all of them.
  if (!invalidated_stages.empty()) stale_paths.insert(stale_paths.begin(), run_directory.get_results_path());
  return stale_paths;
}

}  // namespace

bool run_stage_if_incomplete(const RunContext& run, const StageDefinition& stage) {
  if (stage.should_run != nullptr && !stage.should_run(run)) return false;
  if (!stage.contention_policy) {
    stage.run(run);
    return true;
  }
  return run_stage_with_lease(
      run.world, run.context.stop_token, run.directory, stage.name, *stage.contention_policy,
      [&] { return is_stage_complete(run, stage); }, [&] { stage.run(run); });
}

std::vector<fs::path> list_stage_paths(const StageDefinition& stage, const RunDirectory& run_directory,
                                       const Settings& settings) {
  if (stage.get_directory == nullptr) return stage.list_outputs(run_directory, settings);
  return {(run_directory.*stage.get_directory)()};
}

bool is_valid_extension(StageDefinitions stages, const std::string& key, const Json& old_fields,
                        const Json& new_fields) {
  for (const StageDefinition& stage : stages) {
    const auto extensible = std::ranges::find(stage.extensible_keys, key, &ExtensibleKey::key);
    if (extensible == stage.extensible_keys.end()) continue;
    if (!extensible->blocking_key.empty() && new_fields.at(extensible->blocking_key) != 0) return false;
    const Json& old_value = old_fields.at(key);
    const Json& new_value = new_fields.at(key);
    if (!old_value.is_array()) return has_grown(old_value, new_value);
    return std::ranges::all_of(old_value,
                               [&](const Json& value) { return std::ranges::contains(new_fields.at(key), value); });
  }
  return false;
}

std::vector<fs::path> list_stale_after_extension(StageDefinitions stages, const RunDirectory& run_directory,
                                                 const Settings& old_settings, const Settings& new_settings) {
  const Json old_fields = get_all_fields(old_settings);
  const Json new_fields = get_all_fields(new_settings);
  return list_stale_paths(stages, run_directory, old_settings, [&](const StageDefinition& stage) {
    Invalidation invalidation = Invalidation::kNone;
    for (const ExtensibleKey& extensible : stage.extensible_keys) {
      if (has_grown(old_fields.at(extensible.key), new_fields.at(extensible.key)))
        invalidation = std::max(invalidation, extensible.invalidation);
    }
    return invalidation;
  });
}

std::vector<fs::path> list_stale_after_restart(StageDefinitions stages, const RunDirectory& run_directory,
                                               const Settings& settings, std::string_view stage_name) {
  return list_stale_paths(stages, run_directory, settings, [&](const StageDefinition& stage) {
    return stage.name == stage_name ? Invalidation::kOutputs : Invalidation::kNone;
  });
}

}  // namespace sed
