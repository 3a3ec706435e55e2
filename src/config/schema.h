#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "config/settings.h"

// Access to settings by dotted key, such as "stage1.epochs". Used for configuration files, --set and model metadata.
namespace sed {

/// The documentation of one key.
struct KeyDescription {
  std::string key;  // the keys of a [[data.sets]] entry have the form "data.sets[].role"
  Json default_value;
  std::string valid_values;  // such as "0 to 1"; empty if any value of the type is valid
  std::string_view help;     // Markdown
};

/// Returns every key, in declaration order.
std::vector<KeyDescription> describe_keys();

/// Whether the value of `key` is a table, as opposed to a section of further keys.
bool is_table_key(std::string_view key);

/// Resolves every relative path in `settings` against `base_directory`.
void make_paths_absolute(Settings& settings, const std::filesystem::path& base_directory);

/// Sets `key` to `value`. An unknown key, a wrong type or an out-of-range value throws an InputError whose message
/// starts with `location`.
void set_field(Settings& settings, std::string_view key, const Json& value, std::string_view location);

/// Sets `key` of one [[data.sets]] entry to `value`, or throws an InputError whose message starts with `location`.
void set_field(SetSettings& dataset, std::string_view key, const Json& value, std::string_view location);

/// Checks that a [[data.sets]] entry has its required keys, and sets its default name.
void finalize_dataset_settings(SetSettings& dataset, std::string_view location);

/// Returns an object that maps every dotted key to its value.
Json get_all_fields(const Settings& settings);

/// Returns the keys and values of `section`, without the section prefix.
Json get_section_fields(const Settings& settings, std::string_view section);

}  // namespace sed
