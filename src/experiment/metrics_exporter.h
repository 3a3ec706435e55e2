#pragma once

#include <memory>

#include "experiment/run.h"
#include "telemetry/metrics_server.h"

namespace sed {

/// Serves this rank's metrics and registers them with Prometheus through a target file. A failure to do so is logged as
/// a warning.
class MetricsExporter {
 public:
  /// `launch_index` distinguishes concurrent launches in one run directory. Collective.
  MetricsExporter(const RunContext& run, int launch_index);
  MetricsExporter(const MetricsExporter&) = delete;
  MetricsExporter& operator=(const MetricsExporter&) = delete;
  ~MetricsExporter() = default;

  /// Call it on a clean exit. After a crash the target file remains, so Prometheus reports the run as down.
  void remove_target_file() const;

 private:
  std::unique_ptr<MetricsServer> server_;
  fs::path target_file_path_;
};

}  // namespace sed
