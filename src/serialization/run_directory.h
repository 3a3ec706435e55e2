#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"

namespace sed {

/// The paths of the files and subdirectories in a run's output directory.
class RunDirectory {
 public:
  RunDirectory() = default;
  explicit RunDirectory(fs::path root) : root_(std::move(root)) {}

  [[nodiscard]] const fs::path& root() const { return root_; }
  [[nodiscard]] fs::path get_config_path() const { return root_ / "config.toml"; }
  [[nodiscard]] fs::path get_manifest_path() const { return root_ / "run.json"; }
  [[nodiscard]] fs::path get_builtin_corpus_directory() const { return root_ / "builtin_corpus"; }
  [[nodiscard]] fs::path get_features_directory() const { return root_ / "features"; }
  [[nodiscard]] fs::path get_skipped_table_path() const { return root_ / "skipped.tsv"; }
  [[nodiscard]] fs::path get_split_table_path() const { return root_ / "split.tsv"; }
  [[nodiscard]] fs::path get_stage1_directory() const { return root_ / "stage1"; }
  [[nodiscard]] fs::path get_stage1_model_path(const std::string& name) const {
    return get_stage1_directory() / (name + ".safetensors");
  }
  [[nodiscard]] fs::path get_stage1_result_path() const { return get_stage1_directory() / "result.json"; }
  [[nodiscard]] fs::path get_pseudo_labels_path() const { return root_ / "pseudo_labels.safetensors"; }
  [[nodiscard]] fs::path get_stage2_directory() const { return root_ / "stage2"; }
  [[nodiscard]] fs::path get_ensembles_path() const { return root_ / "ensembles.json"; }
  [[nodiscard]] fs::path get_model_path() const { return root_ / "model.safetensors"; }
  [[nodiscard]] fs::path get_distil_directory() const { return root_ / "distil"; }
  [[nodiscard]] fs::path get_distilled_model_path() const { return get_distil_directory() / "model.safetensors"; }
  [[nodiscard]] fs::path get_distil_result_path() const { return get_distil_directory() / "result.json"; }
  [[nodiscard]] fs::path get_results_path() const { return root_ / "results.json"; }
  [[nodiscard]] fs::path get_report_path() const { return root_ / "report.html"; }
  [[nodiscard]] fs::path get_illustrations_path() const { return root_ / "illustrations.json"; }
  [[nodiscard]] fs::path get_superseded_directory() const { return root_ / "superseded"; }
  [[nodiscard]] fs::path get_lease_directory() const { return root_ / ".claims"; }

 private:
  fs::path root_;
};

/// Returns the final model's path if `path` is a run directory, and `path` itself otherwise.
fs::path resolve_model_path(const fs::path& path);

bool all_paths_exist(const std::vector<fs::path>& paths);

/// Whether all the safetensors files exist and pass their checksums. Logs a warning for a corrupt file, which the
/// caller must regenerate.
bool verify_tensor_files(const std::vector<fs::path>& paths);

}  // namespace sed
