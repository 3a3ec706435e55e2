#include "telemetry/metrics_server.h"

#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include "base/files.h"
#include "base/format.h"
#include "base/json.h"

namespace sed {
namespace {

struct CallbackCollectable : prometheus::Collectable {
  MetricLabels common_labels;
  std::function<MetricSamples()> collect_samples;

  [[nodiscard]] std::vector<prometheus::MetricFamily> Collect() const override {
    std::map<std::string, prometheus::MetricFamily> families_by_name;
    for (auto& [name, help, value, labels] : collect_samples()) {
      const auto type = name.ends_with("_total") ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge;
      auto& family = families_by_name.emplace(name, prometheus::MetricFamily{"sed_" + name, help, type}).first->second;
      prometheus::ClientMetric& sample = family.metric.emplace_back();
      sample.counter.value = sample.gauge.value = value;
      labels.insert_range(common_labels);
      for (const auto& [label_name, label_value] : labels) sample.label.push_back({label_name, label_value});
    }
    std::vector<prometheus::MetricFamily> families;
    families.reserve(families_by_name.size());
    for (auto& entry : families_by_name) families.push_back(std::move(entry.second));
    return families;
  }
};

}  // namespace

struct MetricsServer::Impl {
  std::string host;
  std::shared_ptr<CallbackCollectable> collectable = std::make_shared<CallbackCollectable>();
  std::unique_ptr<prometheus::Exposer> exposer;
};

MetricsServer::MetricsServer(std::string host, int port, MetricLabels common_labels,
                             std::function<MetricSamples()> collect_samples)
    : impl_(std::make_unique<Impl>(std::move(host))) {
  impl_->collectable->common_labels = std::move(common_labels);
  impl_->collectable->collect_samples = std::move(collect_samples);
  impl_->exposer = std::make_unique<prometheus::Exposer>(format_string("{}:{}", impl_->host, port), /*num_threads=*/1);
  impl_->exposer->RegisterCollectable(impl_->collectable);
}

MetricsServer::~MetricsServer() = default;

// The file repeats the labels, so that Prometheus can identify a target that no longer responds.
void MetricsServer::write_target_file(const fs::path& path, const std::string& host_name) const {
  const std::string host = impl_->host == "0.0.0.0" || impl_->host == "[::]" ? host_name : impl_->host;
  const std::string address = format_string("{}:{}", host, impl_->exposer->GetListeningPorts().front());
  write_json(path, Json::array({{{"targets", {address}}, {"labels", impl_->collectable->common_labels}}}));
}

}  // namespace sed
