#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace sed {

using MetricLabels = std::map<std::string, std::string>;

struct MetricSample {
  std::string name;  // without the "sed_" prefix; a counter's name ends in "_total"
  std::string help;
  double value;
  MetricLabels labels;
};

using MetricSamples = std::vector<MetricSample>;

/// A Prometheus HTTP endpoint. Its background thread calls `collect_samples` on each scrape.
class MetricsServer {
 public:
  /// Port 0 selects any free port. `common_labels` are added to every sample. Throws if it cannot bind the address.
  MetricsServer(std::string host, int port, MetricLabels common_labels, std::function<MetricSamples()> collect_samples);
  MetricsServer(const MetricsServer&) = delete;
  MetricsServer& operator=(const MetricsServer&) = delete;
  ~MetricsServer();

  /// Writes the server's address to `path` in Prometheus's `file_sd` format. `host_name` replaces a wildcard address.
  void write_target_file(const std::filesystem::path& path, const std::string& host_name) const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace sed
