#include "experiment/job_grid.h"

#include "base/json.h"

namespace sed {

std::string format_beta_name(double beta) { return "beta" + Json(beta).dump(); }

std::vector<Stage2Job> make_job_grid(const Stage2Settings& settings, const RunDirectory& run_directory) {
  std::vector<Stage2Job> jobs;
  for (const double beta : settings.betas) {
    for (int64_t fold = 0; fold < settings.folds; ++fold) {
      const std::string name = format_string("{}_fold{}", format_beta_name(beta), fold);
      jobs.push_back({beta, fold, name, run_directory.get_stage2_directory() / name});
    }
  }
  return jobs;
}

}  // namespace sed
