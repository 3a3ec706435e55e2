#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/run_summary.h"
#include "serialization/run_directory.h"

// Reports built from the files in run directories, without access to the datasets.
namespace sed {

/// Returns nullopt if the illustrations are missing, corrupt, or were computed from an earlier ensemble.
std::optional<Illustrations> read_illustrations(const RunDirectory& run_directory);
void write_illustrations(const RunDirectory& run_directory, const Illustrations& illustrations);

/// Throws InputError if `run_directory` has no manifest.
RunSummary load_run_summary(const RunDirectory& run_directory);

/// Throws InputError if `report_path` is the path of a run's own report.
void validate_report_path(const fs::path& report_path);

/// Writes one HTML report that compares the runs to `output_path`, or to report.html in it if it is a directory.
/// Returns the report's path.
fs::path write_comparison_report(const std::vector<std::string>& run_directories, const fs::path& output_path);

}  // namespace sed
