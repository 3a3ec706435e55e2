#include "models/model_file.h"

#include <algorithm>

#include "annotations/labels.h"
#include "config/schema.h"

namespace sed {
namespace {

namespace fs = std::filesystem;

constexpr FileFormat kFormat{"sed_dist model", 3};
constexpr std::array kConfigSections = {"features", "model"};

std::string get_member_prefix(size_t index, size_t member_count) {
  return member_count == 1 ? "" : format_string("members.{}.", index);
}

Json serialize_rule(const EventRule& rule) {
  Json fields = get_section_fields({.events = {rule}}, "events");
  fields.erase("tune");
  return fields;
}

/// Maps each key to a list with one value per class, or to a single value if it is equal for all classes.
Json serialize_rules(const std::vector<EventRule>& rules) {
  Json values_by_key;
  for (const EventRule& rule : rules) {
    const Json fields = serialize_rule(rule);
    for (const auto& [key, value] : fields.items()) values_by_key[key].push_back(value);
  }
  for (Json& values : values_by_key) {
    if (std::ranges::count(values, values.front()) == std::ssize(rules)) values = values.front();
  }
  return values_by_key;
}

std::vector<EventRule> parse_rules(const Json& rules_json, size_t class_count, const fs::path& path) {
  for (const auto& [key, value] : rules_json.items()) {
    if (value.is_array() && value.size() != class_count) {
      throw CorruptFileError(path, format_string("events.{} has {} values, expected one for each of the {} classes",
                                                 key, value.size(), class_count));
    }
  }
  std::vector<EventRule> rules;
  for (size_t index = 0; index < (std::ranges::any_of(rules_json, &Json::is_array) ? class_count : 1); ++index) {
    Settings settings;
    for (const auto& [key, value] : rules_json.items())
      set_field(settings, "events." + key, value.is_array() ? value.at(index) : value, path.string());
    settings.validate();
    if (settings.events.rule.median_frames == 0)
      throw CorruptFileError(path, "events.median_frames must be at least 1, got 0");
    rules.push_back(settings.events.rule);
  }
  return rules;
}

ModelSpec parse_spec(const TensorFile& file, const fs::path& path) {
  const auto parse_metadata = [&](const std::string& key) { return parse_json(file.metadata.at(key)); };
  const std::vector<std::string> classes = parse_metadata("classes");
  if (classes.empty() || classes.size() > ClassVocabulary::kMaxClassCount) {
    throw CorruptFileError(path, format_string("it must have from 1 to {} classes, got {}",
                                               ClassVocabulary::kMaxClassCount, classes.size()));
  }
  Settings settings;
  for (const std::string section : kConfigSections) {
    const Json fields = parse_metadata(section);
    for (const auto& [key, value] : fields.items())
      set_field(settings, format_string("{}.{}", section, key), value, path.string());
  }
  settings.validate();
  const Json normalisation = parse_metadata("normalisation");
  std::vector<EventRule> rules = parse_rules(parse_metadata("events"), classes.size(), path);
  return {.features = settings.features,
          .normalisation = {.mean = normalisation.at("mean"),
                            .deviation = normalisation.at("deviation"),
                            .band_means = normalisation.value("band_means", std::vector<double>()),
                            .band_deviations = normalisation.value("band_deviations", std::vector<double>())},
          .model = settings.model,
          .classes = classes,
          .rules = std::move(rules)};
}

/// Runs before any network is constructed, so that a small corrupt file cannot cause a large allocation.
void validate_model_file(const TensorFile& file, const ModelSpec& spec, size_t member_count, const fs::path& path) {
  constexpr size_t kMaxMemberCount = 1000;
  const auto check = [&](bool condition, const std::string& reason) {
    if (!condition) throw CorruptFileError(path, reason);
  };
  check(member_count >= 1 && member_count <= kMaxMemberCount,
        format_string("it must have from 1 to {} members, got {}", kMaxMemberCount, member_count));
  check(std::ranges::adjacent_find(spec.classes, std::greater_equal()) == spec.classes.end(),
        "its classes must be sorted and unique");
  const auto& [mean, deviation, band_means, band_deviations] = spec.normalisation;
  check(deviation > 0, format_string("normalisation.deviation must be positive, got {}", deviation));
  if (spec.model.normalise == "band") {
    check(std::ssize(band_means) == spec.features.bands && band_deviations.size() == band_means.size(),
          format_string(
              "normalisation.band_means has {} values and normalisation.band_deviations has {}, expected {} each",
              band_means.size(), band_deviations.size(), spec.features.bands));
    const double min_deviation = std::ranges::min(band_deviations);
    check(min_deviation > 0, format_string("normalisation.band_deviations must be positive, got {}", min_deviation));
  }
  int64_t element_count = 0;
  for (const auto& [name, tensor] : file.tensors) {
    check(tensor.isfinite().all().item<bool>(), format_string("tensor '{}' is not finite", name));
    element_count += tensor.numel();
  }
  const int64_t min_element_count = spec.model.width * (spec.model.width + std::ssize(spec.classes));
  check(element_count >= min_element_count,
        format_string("it has too few weights: {}, expected at least {} for model.width = {}", element_count,
                      min_element_count, spec.model.width));
}

}  // namespace

std::map<std::string, std::string> make_model_metadata(const ModelSpec& spec, size_t member_count) {
  std::map<std::string, std::string> metadata;
  const Settings settings{.features = spec.features, .model = spec.model};
  for (const char* section : kConfigSections) metadata[section] = get_section_fields(settings, section).dump();
  metadata["events"] = serialize_rules(spec.rules).dump();
  const auto& [mean, deviation, band_means, band_deviations] = spec.normalisation;
  Json normalisation = {{"mean", mean}, {"deviation", deviation}};
  if (!band_means.empty()) normalisation.update({{"band_means", band_means}, {"band_deviations", band_deviations}});
  metadata["normalisation"] = normalisation.dump();
  metadata["classes"] = Json(spec.classes).dump();
  metadata["members"] = std::to_string(member_count);
  return metadata;
}

void save_model(const fs::path& path, const ModelSpec& spec, const std::vector<NamedTensors>& members) {
  TensorFile file{.metadata = make_model_metadata(spec, members.size())};
  for (size_t index = 0; index < members.size(); ++index) {
    file.tensors.merge(add_name_prefix(get_member_prefix(index, members.size()), members[index]));
  }
  write_safetensors(path, kFormat, std::move(file));
}

std::vector<Network> load_model(const fs::path& path, const ExecutionContext& context) {
  const TensorFile file = read_safetensors(path, kFormat);
  ModelSpec spec;
  size_t member_count = 0;
  try {
    spec = parse_spec(file, path);
    member_count = std::stoul(file.metadata.at("members"));
  } catch (const InputError&) {
    throw;
  } catch (const std::exception& error) {
    throw CorruptFileError(path, format_string("its metadata is incomplete ({})", error.what()));
  }
  validate_model_file(file, spec, member_count, path);
  std::vector<Network> members;
  for (size_t index = 0; index < member_count; ++index) {
    const Network& member = members.emplace_back(spec, context);
    copy_tensors(file.tensors,
                 add_name_prefix(get_member_prefix(index, member_count), member.parameter_store().state_dict()), path);
  }
  return members;
}

}  // namespace sed
