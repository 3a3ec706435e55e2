#include <algorithm>
#include <charconv>
#include <set>

#include "annotations/formats/columns.h"
#include "annotations/formats/registry.h"
#include "base/json.h"
#include "base/text.h"

// Label Studio's JSON and JSON-MIN exports.
namespace sed {
namespace {

std::string decode_percent_escapes(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool is_escape =
        text.size() >= 3 && text[0] == '%' && std::from_chars(&text[1], &text[2] + 1, byte, 16).ptr == &text[2] + 1;
    decoded += is_escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return decoded;
}

/// Returns the recording's path, from a URL of Label Studio's local storage, of an upload, or of any server.
std::string parse_audio_url(std::string_view url) {
  constexpr std::string_view kLocalStorage = "/data/local-files/?d=";
  if (const size_t offset = url.find(kLocalStorage); offset != std::string_view::npos)
    return decode_percent_escapes(url.substr(offset + kLocalStorage.size()));
  if (url.contains("/data/upload/") || url.starts_with("upload/")) {
    // An upload is stored as "1a2b3c4d-NAME".
    std::string_view filename = url.substr(url.rfind('/') + 1);
    if (filename.find_first_not_of("0123456789abcdef") == 8 && filename[8] == '-') filename.remove_prefix(9);
    return decode_percent_escapes(filename);
  }
  return url.starts_with("http") ? decode_percent_escapes(url.substr(0, url.find('?'))) : std::string(url);
}

/// Returns the task's audio path, or "". Its key in `data` depends on the labelling configuration.
std::string find_task_recording(const Json& data) {
  if (data.contains("audio")) return parse_audio_url(data.at("audio").get<std::string>());
  for (const Json& value : data) {
    std::string name = value.is_string() ? parse_audio_url(value.get<std::string>()) : "";
    if (has_audio_extension(name)) return name;
  }
  return "";
}

/// Returns the ground-truth annotation, or else the only submitted annotation, or else null.
const Json* select_annotation(const Json& annotations, const std::string& location) {
  std::vector<const Json*> submitted;
  for (const Json& annotation : annotations) {
    if (annotation.value("ground_truth", false)) return &annotation;
    if (!annotation.value("was_cancelled", false)) submitted.push_back(&annotation);
  }
  if (submitted.size() <= 1) return submitted.empty() ? nullptr : submitted.front();
  throw InputError("{}: the task has {} annotations. Keep one, or mark one as the ground truth", location,
                   submitted.size());
}

bool is_audio_region(const Json& value) {
  return value.is_object() && value.contains("start") && value.contains("end");
}

/// A region has a further result for each of its other controls, such as a comment.
std::vector<Json> list_result_regions(const Json& annotation) {
  std::vector<Json> regions;
  for (const Json& result : annotation.at("result")) {
    const Json value = result.value("value", Json());
    if (is_audio_region(value) && (value.contains("labels") || result.value("type", "labels") == "labels"))
      regions.push_back(value);
  }
  return regions;
}

/// JSON-MIN has a task's regions in a list under the name of their control.
std::vector<Json> list_minimal_regions(const Json& task) {
  std::vector<Json> regions;
  for (const Json& value : task) {
    if (value.is_array()) std::ranges::copy_if(value, std::back_inserter(regions), is_audio_region);
  }
  return regions;
}

/// Returns nullopt for a skipped or unannotated task, because its recording may still contain events.
std::optional<std::vector<Json>> list_task_regions(const Json& task, const std::string& location) {
  if (!task.contains("data")) {
    std::vector<Json> regions = list_minimal_regions(task);
    return regions.empty() && !task.contains("annotation_id") ? std::nullopt : std::optional(regions);
  }
  const Json* annotation = task.contains("annotations") ? select_annotation(task.at("annotations"), location) : nullptr;
  return annotation == nullptr ? std::nullopt : std::optional(list_result_regions(*annotation));
}

/// A region that is dragged to the left edge of the waveform may start slightly before 0.
double parse_region_onset(const Json& region) {
  constexpr double kToleranceSeconds = 0.1;
  const auto onset_seconds = region.at("start").get<double>();
  return onset_seconds < 0 && onset_seconds >= -kToleranceSeconds ? 0 : onset_seconds;
}

void read_task(const Json& task, const std::string& location, std::set<std::string>& recordings,
               LabelBuilder& builder) {
  const std::string recording = find_task_recording(task.contains("data") ? task.at("data") : task);
  if (recording.empty()) throw InputError("{}: the task's data has no audio file", location);
  const std::optional<std::vector<Json>> regions = list_task_regions(task, location);
  if (!regions) {
    builder.add_omission("tasks without an annotation", location);
    return;
  }
  if (!recordings.insert(recording).second)
    throw InputError("{}: an earlier task also annotates '{}'. Keep one, or rename a recording", location, recording);
  Annotation& annotation = builder.add_recording(recording);
  for (const Json& region : *regions) {
    std::vector<std::string> labels = region.value("labels", std::vector<std::string>());
    if (labels.empty()) labels.emplace_back();
    for (const std::string& label : labels) {
      const Event event{parse_region_onset(region), region.at("end").get<double>(), std::string(trim(label))};
      builder.add_event(annotation, event, [&] { return std::string(location); });
    }
  }
}

bool is_label_studio_task(const Json& task) {
  if (!task.is_object()) return false;
  return task.contains("data") ? task.at("data").is_object() && task.contains("annotations")
                               : task.contains("annotation_id") || !list_minimal_regions(task).empty();
}

bool is_json(const std::filesystem::path& path, std::string_view text) {
  const size_t second_token_offset = text.find_first_not_of(" \t\r\n", 1);
  return to_lower(path.extension().string()) == ".json" ||
         (text.starts_with('[') && second_token_offset != std::string_view::npos && text[second_token_offset] == '{');
}

void read_label_studio(const std::filesystem::path& path, std::string_view text, LabelBuilder& builder) {
  Json tasks;
  try {
    tasks = parse_json(text);
  } catch (const std::exception& error) {
    throw InputError("{}: invalid JSON: {}", path.string(), error.what());
  }
  if (!tasks.is_array()) tasks = Json::array({tasks});
  if (std::ranges::none_of(tasks, is_label_studio_task))
    throw UnknownLabelFormatError("{}: this JSON is not a Label Studio export with annotations", path.string());
  std::set<std::string> recordings;
  for (size_t index = 0; index < tasks.size(); ++index) {
    const std::string location = format_string("{}, task {} of {}", path.string(), index + 1, tasks.size());
    try {
      read_task(tasks[index], location, recordings, builder);
    } catch (const Json::exception& error) {
      throw InputError("{}: invalid Label Studio task: {}", location, error.what());
    }
  }
}

}  // namespace

TextFormat get_label_studio_format() { return {.extension = ".json", .matches = is_json, .read = read_label_studio}; }

}  // namespace sed
