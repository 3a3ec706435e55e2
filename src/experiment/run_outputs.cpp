#include "experiment/run_outputs.h"

#include "base/error.h"
#include "base/json.h"
#include "report/page.h"
#include "telemetry/log.h"

namespace sed {

void validate_run_outputs(const RunDirectory& run_directory) {
  constexpr size_t kPrefixBytes = size_t{1} << 16;
  // Each marker is near the start of its file, so a truncated file is still recognized, and is rebuilt.
  const std::initializer_list<std::pair<fs::path, std::string_view>> markers = {
      {run_directory.get_model_path(), R"("checksum":)"},
      {run_directory.get_pseudo_labels_path(), R"("checksum":)"},
      {run_directory.get_results_path(), R"("stage1":)"},
      {run_directory.get_ensembles_path(), R"("jobs":)"},
      {run_directory.get_illustrations_path(), R"("sed_dist illustrations")"}};
  for (const auto& [path, marker] : markers) {
    if (!path_exists(path) || read_file_prefix(path, kPrefixBytes).contains(marker)) continue;
    throw InputError("{} is corrupt, or was not written by sed_dist, and is not replaced. Move or delete it",
                     path.string());
  }
}

void archive_outputs(const RunDirectory& run_directory, const std::vector<fs::path>& stale_paths) {
  std::vector<fs::path> paths;
  for (const fs::path& path : stale_paths) {
    if (path.extension() == ".safetensors") paths.push_back(fs::path(path).replace_extension(".onnx"));
    paths.push_back(path);
  }
  std::erase_if(paths, [&](const fs::path& path) {
    return !path_exists(path) || (path == run_directory.get_report_path() && !can_write_page(path));
  });
  if (paths.empty()) return;
  int archive_number = 1;
  while (path_exists(run_directory.get_superseded_directory() / std::to_string(archive_number))) ++archive_number;
  const fs::path archive_directory = run_directory.get_superseded_directory() / std::to_string(archive_number);
  write_json(archive_directory / run_directory.get_manifest_path().filename(),
             read_json(run_directory.get_manifest_path()));
  for (const fs::path& path : paths) {
    const fs::path target = archive_directory / path.lexically_relative(run_directory.root());
    ensure_directory(target.parent_path());
    fs::rename(path, target);
  }
  log::info("Moved outdated results to {}", archive_directory.string());
}

}  // namespace sed
