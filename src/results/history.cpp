#include "results/history.h"

#include <algorithm>
#include <sstream>

#include "base/error.h"
#include "base/files.h"

namespace sed {
namespace {

constexpr std::string_view kLogFileName = "log.jsonl";

std::string read_log_text(const fs::path& directory) {
  return path_exists(directory / kLogFileName) ? read_file(directory / kLogFileName) : "";
}

}  // namespace

NamedLosses EpochRecord::get_all_losses() const {
  NamedLosses all_losses = losses;
  if (fold_loss) all_losses.emplace_back("fold_loss", *fold_loss);
  return all_losses;
}

double EpochRecord::get_selection_score() const {
  const auto student = metrics_by_network.find("student");
  if (student == metrics_by_network.end())
    throw Error(ExitStatus::kFailure, format_string("epoch {} has no metrics on the selection dataset", epoch));
  return student->second.get_value(Metric::kEventF1Macro);
}

// The student's metrics are at /DATASET, and another network's at /NETWORK/DATASET.
void to_json(Json& json, const EpochRecord& record) {
  json = {{"epoch", record.epoch}, {"step", record.step}};
  for (const auto& [name, loss] : record.losses) json[name] = loss;
  json["learning_rate"] = record.learning_rate;
  set_if_present(json, "fold_loss", record.fold_loss);
  for (const auto& [network, metrics] : record.metrics_by_network)
    (network == "student" ? json : json[network])[record.selection_dataset_name] = metrics;
}

void from_json(const Json& json, EpochRecord& record) {
  record = {};
  json.at("epoch").get_to(record.epoch);
  json.at("step").get_to(record.step);
  json.at("learning_rate").get_to(record.learning_rate);
  record.fold_loss = get_optional<double>(json, "fold_loss");
  for (const auto& [key, value] : json.items()) {
    if (!value.is_object()) {
      if (key.ends_with("loss") && key != "fold_loss") record.losses.emplace_back(key, value.get<double>());
    } else if (value.size() == 1 && value.front().is_object()) {
      value.front().get_to(record.metrics_by_network[key]);
    } else {
      record.selection_dataset_name = key;
      value.get_to(record.metrics_by_network["student"]);
    }
  }
}

void to_json(Json& json, const TrainingProgress& progress) {
  json = {{"step", progress.step}, {"loss_sums", Json::object()}, {"history", progress.history}};
  for (const auto& [name, sum] : progress.loss_sums) json["loss_sums"][name] = sum;
}

void from_json(const Json& json, TrainingProgress& progress) {
  progress = {};
  json.at("step").get_to(progress.step);
  for (const auto& [name, sum] : json.at("loss_sums").items()) progress.loss_sums.emplace_back(name, sum.get<double>());
  json.at("history").get_to(progress.history);
}

void write_history(const fs::path& directory, const TrainingHistory& history) {
  std::string text;
  for (const EpochRecord& record : history) text += Json(record).dump() + '\n';
  write_file(directory / kLogFileName, text);
}

TrainingHistory read_history(const fs::path& directory) {
  TrainingHistory history;
  std::istringstream log(read_log_text(directory));
  for (std::string line; std::getline(log, line);) {
    try {
      history.push_back(parse_json(line).get<EpochRecord>());
    } catch (const std::exception& error) {
      throw CorruptFileError(directory / kLogFileName, format_string("line {}: {}", history.size() + 1, error.what()));
    }
  }
  return history;
}

int64_t count_logged_epochs(const fs::path& directory) { return std::ranges::count(read_log_text(directory), '\n'); }

}  // namespace sed
