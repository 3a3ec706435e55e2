#include "base/json.h"

#include "base/error.h"
#include "base/files.h"

namespace sed {

Json parse_json(std::string_view text) {
  static constexpr int kMaxDepth = 32;
  return Json::parse(text, [](int depth, Json::parse_event_t, const Json&) {
    if (depth <= kMaxDepth) return true;
    throw std::runtime_error(format_string("JSON nesting exceeds the maximum depth of {}", kMaxDepth));
  });
}

Json read_json(const fs::path& path) {
  const std::string text = read_file(path);
  try {
    return parse_json(text);
  } catch (const std::exception& error) {
    throw CorruptFileError(path, error.what());
  }
}

Json read_json_object(const fs::path& path, const std::vector<std::string>& required_pointers) {
  Json json = read_json(path);
  if (!json.is_object()) throw CorruptFileError(path, "the top-level value is not a JSON object");
  for (const std::string& pointer : required_pointers) {
    if (!json.contains(Json::json_pointer(pointer)))
      throw CorruptFileError(path, format_string("the key {} is missing", pointer));
  }
  return json;
}

void read_and_convert_json(const fs::path& path, const std::function<void(const Json&)>& convert) {
  const Json json = read_json(path);
  try {
    convert(json);
  } catch (const std::exception& error) {
    throw CorruptFileError(path, error.what());
  }
}

void write_json(const fs::path& path, const Json& value) {
  write_file_if_changed(path, value.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
}

}  // namespace sed
