#include "config/toml.h"

#include <toml++/toml.h>

#include <cmath>
#include <ranges>
#include <sstream>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "base/version.h"
#include "config/schema.h"
#include "config/shipped_configs.h"

namespace sed {
namespace {

constexpr size_t kMaxConfigurationBytes = size_t{1} << 20;
constexpr int kMaxExtendsDepth = 16;

/// Converts a TOML value to JSON. A value that no setting accepts, such as a date or `nan`, becomes a string for the
/// error message.
Json to_json(const toml::node& node) {
  if (const auto* boolean = node.as_boolean()) return boolean->get();
  if (const auto* integer = node.as_integer()) return integer->get();
  if (const auto* floating_point = node.as_floating_point();
      floating_point != nullptr && std::isfinite(floating_point->get()))
    return floating_point->get();
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* array = node.as_array()) {
    Json json_array = Json::array();
    for (const toml::node& element : *array) json_array.push_back(to_json(element));
    return json_array;
  }
  if (const auto* table = node.as_table()) {
    Json json_object = Json::object();
    for (const auto& [key, element] : *table) json_object[key.str()] = to_json(element);
    return json_object;
  }
  return (std::ostringstream() << toml::node_view(node)).str();
}

std::string format_location(const std::string& source_name, const auto& element) {
  return format_string("{}:{}", source_name, element.source().begin.line);
}

std::vector<SetSettings> parse_datasets(const toml::array& entries, const std::string& source_name) {
  std::vector<SetSettings> datasets;
  for (const toml::node& entry : entries) {
    SetSettings& dataset = datasets.emplace_back();
    for (const auto& [name, node] : *entry.as_table())
      set_field(dataset, name.str(), to_json(node), format_location(source_name, name));
    finalize_dataset_settings(dataset, format_location(source_name, entry));
  }
  return datasets;
}

void apply_table(Settings& settings, const toml::table& table, const std::string& prefix,
                 const std::string& source_name) {
  for (const auto& [name, node] : table) {
    const std::string key = prefix + std::string(name.str());
    if (key == "data.sets" && node.is_array_of_tables()) {
      settings.data.sets = parse_datasets(*node.as_array(), source_name);
    } else if (const auto* section = node.as_table(); section != nullptr && !is_table_key(key)) {
      apply_table(settings, *section, key + '.', source_name);
    } else if (key != "extends" && key != "version") {
      set_field(settings, key, to_json(node), format_location(source_name, name));
    }
  }
}

/// Applies the configuration `name`, after the one that it extends. Paths in a file are relative to its directory.
void apply_configuration(Settings& settings, const std::string& name, const fs::path& base_directory, int depth) {
  const auto& shipped_configs = get_shipped_configs();
  const bool is_shipped = shipped_configs.contains(name);
  const fs::path path = base_directory / name;
  if (!is_shipped && !path_exists(path)) {
    const auto keys = std::views::keys(shipped_configs);
    throw InputError("'{}' is neither a file nor a shipped configuration ({})", path.string(),
                     join({keys.begin(), keys.end()}, ", "));
  }
  const std::string source_name = is_shipped ? name : path.string();
  if (depth > kMaxExtendsDepth)
    throw InputError("{}: 'extends' is circular, or nested more than {} levels deep", source_name, kMaxExtendsDepth);

  toml::table table;
  try {
    table =
        toml::parse(is_shipped ? std::string(shipped_configs.at(name)) : read_text_file(path, kMaxConfigurationBytes));
  } catch (const toml::parse_error& error) {
    throw InputError("{}: {}", format_location(source_name, error), error.description());
  }
  if (const toml::node* parent = table.get("extends")) {
    if (!parent->is_string()) {
      throw InputError("{}: extends must be a name or a file, in quotes", format_location(source_name, *parent));
    }
    apply_configuration(settings, parent->as_string()->get(), path.parent_path(), depth + 1);
  }
  apply_table(settings, table, "", source_name);
  make_paths_absolute(settings, fs::absolute(path).parent_path());
}

/// JSON numbers and strings are valid TOML, and the JSON serializer prints the shortest digits that round-trip.
std::string to_toml_value(const Json& value) {
  if (value.is_primitive()) return value.dump(-1, ' ', false, Json::error_handler_t::replace);
  std::vector<std::string> parts;
  if (value.is_array()) {
    for (const Json& element : value) parts.push_back((element.is_object() ? "\n  " : "") + to_toml_value(element));
    return '[' + join(parts, ", ") + ']';
  }
  for (const auto& [key, element] : value.items()) {
    const bool is_bare_key = !key.empty() && key.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string::npos;
    parts.push_back((is_bare_key ? key : to_toml_value(key)) + " = " + to_toml_value(element));
  }
  return parts.empty() ? "{}" : "{ " + join(parts, ", ") + " }";
}

/// Parses the value of a --set option. The shell removes quotes, so invalid TOML is parsed as a list without brackets,
/// or else as a string.
Json parse_override_value(const std::string& text) {
  for (const std::string& candidate : {text, '[' + text + ']'}) {
    try {
      if (!text.empty()) return to_json(*toml::parse("value = " + candidate).get("value"));
    } catch (const toml::parse_error&) {
      continue;
    }
  }
  return text;
}

}  // namespace

Settings load_settings(const std::string& name_or_file, const std::vector<std::string>& overrides) {
  Settings settings;
  apply_configuration(settings, name_or_file, {}, 0);
  for (const std::string_view assignment : overrides) {
    const size_t equals_index = assignment.find('=');
    if (equals_index == std::string_view::npos) throw InputError("--set {}: expected key=value", assignment);
    set_field(settings, trim(assignment.substr(0, equals_index)),
              parse_override_value(std::string(trim(assignment.substr(equals_index + 1)))), "--set");
  }
  make_paths_absolute(settings, {});
  settings.validate();
  return settings;
}

std::string to_toml(const Settings& settings) {
  std::string text = format_string("version = \"{}\"\n", kVersion);
  std::string section;
  const Json fields = get_all_fields(settings);
  for (const auto& [key, value] : fields.items()) {
    const size_t dot_index = key.find('.');
    if (dot_index != std::string::npos && key.substr(0, dot_index) != section) {
      section = key.substr(0, dot_index);
      text += format_string("\n[{}]\n", section);
    }
    text += format_string("{} = {}\n", key.substr(dot_index + 1), to_toml_value(value));
  }
  return text;
}

}  // namespace sed
