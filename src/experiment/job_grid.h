#pragma once

#include <string>
#include <vector>

#include "config/settings.h"
#include "serialization/file_format.h"
#include "serialization/run_directory.h"

namespace sed {

/// The training job for one fold and one β of stage 2.
struct Stage2Job {
  /// The format of scores.safetensors: the frame probabilities for each evaluation dataset, which ensembles average.
  static constexpr FileFormat kScoresFormat{"sed_dist scores", 1};

  double beta;
  int64_t fold;
  std::string name;
  fs::path directory;

  [[nodiscard]] fs::path get_model_path() const { return directory / "model.safetensors"; }
  [[nodiscard]] fs::path get_scores_path() const { return directory / "scores.safetensors"; }
  [[nodiscard]] fs::path get_result_path() const { return directory / "result.json"; }
  [[nodiscard]] fs::path get_failure_path() const { return directory.string() + ".failure.json"; }

  [[nodiscard]] bool has_succeeded() const {
    return all_paths_exist({get_result_path(), get_scores_path(), get_model_path()});
  }
  [[nodiscard]] bool has_failed() const { return path_exists(get_failure_path()); }
};

/// Returns a name such as "beta0.7" or "beta1.0".
std::string format_beta_name(double beta);

std::vector<Stage2Job> make_job_grid(const Stage2Settings& settings, const RunDirectory& run_directory);

}  // namespace sed
