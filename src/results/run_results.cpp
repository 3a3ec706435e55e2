#include "results/run_results.h"

#include <algorithm>

#include "base/error.h"

namespace sed {
namespace {

/// Returns an object with a key for each dataset.
Json serialize_datasets(const DatasetResults& results) {
  Json json = Json::object();
  for (const DatasetResult& result : results) {
    Json& dataset = json[result.name] = result.metrics;
    dataset["used_for_selection"] = result.is_used_for_selection;
    for (const auto& [class_name, rule] : result.tuned_rules) dataset["tuned_rules"][class_name] = rule;
  }
  return json;
}

/// The datasets share `json` with other keys, none of which has an object as its value, except "teacher".
DatasetResults parse_datasets(const Json& json) {
  DatasetResults results;
  for (const auto& [name, dataset] : json.items()) {
    if (!dataset.is_object() || name == "teacher") continue;
    DatasetResult& result =
        results.emplace_back(name, dataset.get<Metrics>(), dataset.at("used_for_selection").get<bool>());
    if (!dataset.contains("tuned_rules")) continue;
    for (const auto& [class_name, rule] : dataset.at("tuned_rules").items())
      result.tuned_rules.emplace_back(class_name, rule.get<EventRule>());
  }
  return results;
}

}  // namespace

const DatasetResult* find_dataset_result(const DatasetResults& results, const std::string& dataset_name) {
  const auto result = std::ranges::find(results, dataset_name, &DatasetResult::name);
  return result == results.end() ? nullptr : &*result;
}

const Metrics& get_dataset_metrics(const DatasetResults& results, const std::string& dataset_name) {
  if (const DatasetResult* result = find_dataset_result(results, dataset_name)) return result->metrics;
  throw Error(ExitStatus::kFailure, format_string("the metrics of the dataset '{}' are missing", dataset_name));
}

void to_json(Json& json, const ModelResult& result) {
  json = Json::object();
  set_if_present(json, "epochs", result.epoch_count);
  json["best_epoch"] = result.best_epoch;
  json.update(serialize_datasets(result.datasets));
  if (result.teacher_datasets) json["teacher"] = serialize_datasets(*result.teacher_datasets);
}

void from_json(const Json& json, ModelResult& result) {
  result = {};
  result.epoch_count = get_optional<int64_t>(json, "epochs");
  json.at("best_epoch").get_to(result.best_epoch);
  result.datasets = parse_datasets(json);
  if (json.contains("teacher")) result.teacher_datasets = parse_datasets(json.at("teacher"));
}

void to_json(Json& json, const JobResult& result) {
  json = {{"name", result.name}, {"beta", result.beta}, {"fold", result.fold}};
  if (result.model) {
    json.update(Json(*result.model));
  } else {
    json["error"] = result.error_message;
  }
}

void from_json(const Json& json, JobResult& result) {
  result = {};
  json.at("name").get_to(result.name);
  json.at("beta").get_to(result.beta);
  json.at("fold").get_to(result.fold);
  if (json.contains("error")) {
    json.at("error").get_to(result.error_message);
  } else {
    result.model = json.get<ModelResult>();
  }
}

void to_json(Json& json, const EnsembleResult& result) {
  json = {{"name", result.name}};
  set_if_present(json, "beta", result.beta);
  json["members"] = result.members;
  if (result.name != EnsembleResult::kStage1Name) json["missing"] = result.failed_jobs;
  set_if_present(json, "best_epoch", result.best_epoch);
  json.update(serialize_datasets(result.datasets));
}

void from_json(const Json& json, EnsembleResult& result) {
  result = {};
  json.at("name").get_to(result.name);
  result.beta = get_optional<double>(json, "beta");
  json.at("members").get_to(result.members);
  if (json.contains("missing")) json.at("missing").get_to(result.failed_jobs);
  result.best_epoch = get_optional<int64_t>(json, "best_epoch");
  result.datasets = parse_datasets(json);
}

void to_json(Json& json, const EnsembleSelection& selection) {
  json = {{"jobs", selection.succeeded_jobs}, {"chosen", selection.selected}, {"all", selection.candidates}};
}

void from_json(const Json& json, EnsembleSelection& selection) {
  json.at("jobs").get_to(selection.succeeded_jobs);
  json.at("chosen").get_to(selection.selected);
  json.at("all").get_to(selection.candidates);
}

void to_json(Json& json, const RunResults& results) {
  json = {{"stage1", results.stage1}};
  if (results.selected_ensemble) {
    json["ensemble"] = *results.selected_ensemble;
    json["ensembles"] = results.ensembles;
  }
  set_if_present(json, "distilled", results.distilled);
  json["jobs"] = results.jobs;
}

void from_json(const Json& json, RunResults& results) {
  results = {};
  json.at("stage1").get_to(results.stage1);
  if (!results.stage1.teacher_datasets) throw std::runtime_error("the key /stage1/teacher is missing");
  results.selected_ensemble = get_optional<EnsembleResult>(json, "ensemble");
  if (results.selected_ensemble) json.at("ensembles").get_to(results.ensembles);
  results.distilled = get_optional<ModelResult>(json, "distilled");
  json.at("jobs").get_to(results.jobs);
}

}  // namespace sed
