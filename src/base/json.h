#pragma once

#include <nlohmann/json.hpp>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace sed {

/// Preserves the insertion order of keys, because users read the JSON files.
using Json = nlohmann::ordered_json;

/// Parses `text`. Throws if it is invalid or nested more than 32 levels deep, which could overflow the stack.
Json parse_json(std::string_view text);

Json read_json(const std::filesystem::path& path);

/// Throws CorruptFileError unless the file is an object with a value at each JSON pointer in `required_pointers`.
Json read_json_object(const std::filesystem::path& path, const std::vector<std::string>& required_pointers);

/// Passes the file's contents to `convert`. Throws CorruptFileError if the file is invalid JSON or `convert` throws.
void read_and_convert_json(const std::filesystem::path& path, const std::function<void(const Json&)>& convert);

/// Returns the value of `key`, or nullopt if `object` has no such key. Throws if the value is not a T.
template <class T>
std::optional<T> get_optional(const Json& object, const char* key) {
  if (!object.contains(key)) return std::nullopt;
  return object.at(key).get<T>();
}

template <class T>
void set_if_present(Json& object, const char* key, const std::optional<T>& value) {
  if (value) object[key] = *value;
}

void write_json(const std::filesystem::path& path, const Json& value);

}  // namespace sed
