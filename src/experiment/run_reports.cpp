#include "experiment/run_reports.h"

#include <algorithm>

#include "base/hash.h"
#include "experiment/job_grid.h"
#include "experiment/manifest.h"
#include "report/run_report.h"
#include "telemetry/log.h"

namespace sed {
namespace {

constexpr FileFormat kIllustrationsFormat{"sed_dist illustrations", 1};
constexpr size_t kMaxRunCount = 100;

std::string compute_ensembles_digest(const RunDirectory& run_directory) {
  return to_hex(hash_bytes(read_file(run_directory.get_ensembles_path())));
}

}  // namespace

std::optional<Illustrations> read_illustrations(const RunDirectory& run_directory) {
  if (!all_paths_exist({run_directory.get_illustrations_path(), run_directory.get_ensembles_path()}))
    return std::nullopt;
  const Json json = Json::parse(read_file(run_directory.get_illustrations_path()), nullptr, /*allow_exceptions=*/false);
  if (!json.is_object() || json.value("made_from", "") != compute_ensembles_digest(run_directory)) return std::nullopt;
  kIllustrationsFormat.validate(run_directory.get_illustrations_path(), json.value("format", ""),
                                json.value("format_version", 0));
  return json.get<Illustrations>();
}

void write_illustrations(const RunDirectory& run_directory, const Illustrations& illustrations) {
  Json json = {{"format", kIllustrationsFormat.name},
               {"format_version", kIllustrationsFormat.version},
               {"made_from", compute_ensembles_digest(run_directory)}};
  json.update(Json(illustrations));
  write_file(run_directory.get_illustrations_path(), json.dump(-1, ' ', false, Json::error_handler_t::replace));
}

RunSummary load_run_summary(const RunDirectory& run_directory) {
  const std::optional<Settings> settings = read_manifest_settings(run_directory);
  if (!settings) throw InputError("{} is not a run directory: it has no run.json", run_directory.root().string());
  RunSummary summary{.name = fs::canonical(run_directory.root()).filename(),
                     .colour = get_series_colour(0),
                     .settings = *settings,
                     .stage1_log = read_history(run_directory.get_stage1_directory()),
                     .illustrations = read_illustrations(run_directory).value_or(Illustrations())};
  if (path_exists(run_directory.get_results_path()))
    read_and_convert_json(run_directory.get_results_path(),
                          [&](const Json& json) { summary.results = json.get<RunResults>(); });
  for (const Stage2Job& job : make_job_grid(settings->stage2, run_directory))
    summary.job_logs.emplace(job.beta, read_history(job.directory));
  return summary;
}

void validate_report_path(const fs::path& report_path) {
  const RunDirectory parent_run(fs::absolute(report_path).parent_path());
  if (report_path.filename() != parent_run.get_report_path().filename() || !path_exists(parent_run.get_manifest_path()))
    return;
  throw InputError("{} is a run's own report, and cannot be overwritten. Pass another file to --out",
                   report_path.string());
}

fs::path write_comparison_report(const std::vector<std::string>& run_directories, const fs::path& output_path) {
  if (run_directories.size() > kMaxRunCount)
    throw InputError("there are {} runs; the maximum for one report is {}", run_directories.size(), kMaxRunCount);
  const fs::path path =
      directory_exists(output_path) || !output_path.has_extension() ? output_path / "report.html" : output_path;
  if (std::error_code ignored;
      run_directories.size() > 1 || !fs::equivalent(run_directories.front(), fs::absolute(path).parent_path(), ignored))
    validate_report_path(path);
  try {
    std::vector<RunSummary> runs;
    std::map<std::string, int> name_counts;
    for (const std::string& run_directory : run_directories) {
      ++name_counts[runs.emplace_back(load_run_summary(RunDirectory(run_directory))).name];
      if (read_illustrations(RunDirectory(run_directory))) continue;
      log::warn(
          "{0} has not completed its report stage, so its PSD-ROC curves and clips are omitted. To add them, run: "
          "sed_dist report --out {0}",
          run_directory);
    }
    for (size_t i = 0; i < runs.size(); ++i) {
      runs[i].colour = get_series_colour(i);
      if (name_counts[runs[i].name] > 1) runs[i].name = run_directories[i];
    }
    write_page(path, make_report_page(runs));
  } catch (const Error&) {
    throw;
  } catch (const fs::filesystem_error&) {
    throw;
  } catch (const std::exception& error) {
    throw InputError("a run's results or logs are malformed: {}", error.what());
  }
  return path;
}

}  // namespace sed
