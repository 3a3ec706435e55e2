#include "serialization/run_directory.h"

#include <algorithm>

#include "serialization/safetensors.h"
#include "telemetry/log.h"

namespace sed {

fs::path resolve_model_path(const fs::path& path) {
  if (!directory_exists(path)) return path;
  const RunDirectory run_directory(path);
  if (path_exists(run_directory.get_model_path()) || !path_exists(run_directory.get_stage1_model_path("student")))
    return run_directory.get_model_path();
  throw InputError("the run {} has no ensemble yet. Finish the run, or specify {}", path.string(),
                   run_directory.get_stage1_model_path("student").string());
}

bool verify_tensor_files(const std::vector<fs::path>& paths) {
  if (!all_paths_exist(paths)) return false;
  try {
    for (const fs::path& path : paths) verify_safetensors(path);
    return true;
  } catch (const CorruptFileError& error) {
    log::warn("{}. Regenerating it", error.what());
    return false;
  }
}

bool all_paths_exist(const std::vector<fs::path>& paths) {
  return std::ranges::all_of(paths, [](const fs::path& path) { return path_exists(path); });
}

}  // namespace sed
