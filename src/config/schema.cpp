#include "config/schema.h"

#include <algorithm>
#include <concepts>
#include <variant>

#include "base/error.h"
#include "base/text.h"

namespace sed {
namespace {

// Each field type binds a member of Settings. `try_assign` stores a JSON value and returns true if the value is valid.
// `describe_expected` describes the valid values, for error messages.

struct IntegerField {
  int64_t* value;
  int64_t min_value, max_value;

  [[nodiscard]] bool try_assign(const Json& input) const {
    if (!input.is_number_integer() || input < min_value || input > max_value) return false;
    *value = input;
    return true;
  }
  [[nodiscard]] std::string describe_expected() const {
    return format_string("an integer from {} to {}", min_value, max_value);
  }
};

struct FloatField {
  double* value;
  double min_value, max_value;

  [[nodiscard]] bool try_assign(const Json& input) const {
    const bool is_valid = input.is_number() && input.get<double>() >= min_value && input.get<double>() <= max_value;
    if (is_valid) *value = input.get<double>() + 0.0;  // -0 becomes 0
    return is_valid;
  }
  [[nodiscard]] std::string describe_expected() const {
    return format_string("a number from {} to {}", min_value, max_value);
  }
};

struct FloatListField {
  std::vector<double>* value;
  double min_value, max_value;

  [[nodiscard]] bool try_assign(const Json& input) const {
    if (!input.is_array() && !input.is_number()) return false;
    std::vector<double> values;
    for (const Json& element : input) {  // a scalar is iterated as a one-element list
      if (!FloatField{&values.emplace_back(), min_value, max_value}.try_assign(element)) return false;
    }
    *value = values;
    return true;
  }
  [[nodiscard]] std::string describe_expected() const {
    return format_string("a list of numbers from {0} to {1}, like [{0}, {1}]", min_value, max_value);
  }
};

struct BoolField {
  bool* value;

  [[nodiscard]] bool try_assign(const Json& input) const {
    if (input.is_boolean()) *value = input;
    return input.is_boolean();
  }
  [[nodiscard]] static std::string describe_expected() { return "true or false"; }
};

struct StringField {
  std::string* value;
  std::vector<std::string> choices;  // empty: any string is valid
  bool is_path = false;

  [[nodiscard]] bool try_assign(const Json& input) const {
    const std::string text = input.is_string() ? input.get<std::string>() : input.dump();
    const bool is_valid = choices.empty() ? input.is_string() : std::ranges::contains(choices, text);
    if (is_valid) *value = text;
    return is_valid;
  }
  [[nodiscard]] std::string describe_expected() const {
    return choices.empty() ? "a quoted string" : "one of " + join(choices, ", ");
  }
};

struct StringListField {
  std::vector<std::string>* value;

  [[nodiscard]] bool try_assign(const Json& input) const {
    // Iterating over a JSON string visits it once, so a single string is a list of one.
    if (!(input.is_array() || input.is_string()) || !std::ranges::all_of(input, &Json::is_string)) return false;
    value->clear();
    for (const Json& element : input) value->push_back(element.get<std::string>());
    return true;
  }
  [[nodiscard]] static std::string describe_expected() { return R"(a list of strings, like ["a", "b"])"; }
};

struct StringMapField {
  std::map<std::string, std::string>* value;

  [[nodiscard]] bool try_assign(const Json& input) const {
    if (!input.is_object() || !std::ranges::all_of(input, &Json::is_string)) return false;
    *value = input.get<std::map<std::string, std::string>>();
    return true;
  }
  [[nodiscard]] static std::string describe_expected() { return R"(a table of strings, like { a = "b" })"; }
};

struct DatasetListField {
  std::vector<SetSettings>* value;

  [[nodiscard]] bool try_assign(const Json& input) const {
    if (!input.is_array() || !std::ranges::all_of(input, &Json::is_object)) return false;
    value->clear();
    for (const Json& entry : input) {
      SetSettings& dataset = value->emplace_back();
      for (const auto& [key, element] : entry.items()) set_field(dataset, key, element, "data.sets");
      finalize_dataset_settings(dataset, "data.sets");
    }
    return true;
  }
  [[nodiscard]] static std::string describe_expected() {
    return "a list of tables, each of which starts with [[data.sets]]";
  }
};

// The constraints of the key lists in settings.h. `bind_field` maps a field's type and constraint to its field type.

struct Any {};

/// A path, which is relative to the configuration file that sets it.
struct Path {};

template <class Min, class Max>
struct Range {
  Range(Min min, Max max) : min_value(min), max_value(max) {}
  Min min_value;
  Max max_value;
};

struct OneOf {
  explicit OneOf(const std::convertible_to<const char*> auto&... values) : choices{std::string(values)...} {}
  std::vector<std::string> choices;
};

template <class Min, class Max>
IntegerField bind_field(int64_t& value, Range<Min, Max> range) {
  return {&value, range.min_value, range.max_value};
}
template <class Min, class Max>
FloatField bind_field(double& value, Range<Min, Max> range) {
  return {&value, static_cast<double>(range.min_value), static_cast<double>(range.max_value)};
}
template <class Min, class Max>
FloatListField bind_field(std::vector<double>& value, Range<Min, Max> range) {
  return {&value, static_cast<double>(range.min_value), static_cast<double>(range.max_value)};
}
BoolField bind_field(bool& value, Any) { return {&value}; }
StringField bind_field(std::string& value, Any) { return {.value = &value}; }
StringField bind_field(std::string& value, Path) { return {.value = &value, .is_path = true}; }
StringField bind_field(std::string& value, const OneOf& one_of) { return {.value = &value, .choices = one_of.choices}; }
StringListField bind_field(std::vector<std::string>& value, Any) { return {&value}; }
StringMapField bind_field(std::map<std::string, std::string>& value, Any) { return {&value}; }
DatasetListField bind_field(std::vector<SetSettings>& value, Any) { return {&value}; }

struct Field {
  std::string key;
  std::string_view help;
  std::variant<IntegerField, FloatField, FloatListField, BoolField, StringField, StringListField, StringMapField,
               DatasetListField>
      binding;
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SED_APPEND_KEY(type, name, default_value, constraint, help) \
  fields.emplace_back(prefix + #name, help, bind_field(section.name, constraint));
#define SED_APPEND_GROUP(type, name, key_prefix, ...) append_fields(fields, section.name, prefix + key_prefix);
#define SED_DEFINE_APPEND_FIELDS(Section, KEYS)                                                 \
  void append_fields(std::vector<Field>& fields, Section& section, const std::string& prefix) { \
    KEYS(SED_APPEND_KEY, SED_APPEND_GROUP)                                                      \
  }
// NOLINTEND(bugprone-macro-parentheses)

// A nested struct comes before the struct that contains it.
SED_DEFINE_APPEND_FIELDS(SetSettings, SED_SET_KEYS)
SED_DEFINE_APPEND_FIELDS(DataSettings, SED_DATA_KEYS)
SED_DEFINE_APPEND_FIELDS(FeatureSettings, SED_FEATURE_KEYS)
SED_DEFINE_APPEND_FIELDS(ModelSettings, SED_MODEL_KEYS)
SED_DEFINE_APPEND_FIELDS(BatchSettings, SED_BATCH_KEYS)
SED_DEFINE_APPEND_FIELDS(AugmentationFlags, SED_AUGMENTATION_FLAG_KEYS)
SED_DEFINE_APPEND_FIELDS(Stage1Settings, SED_STAGE1_KEYS)
SED_DEFINE_APPEND_FIELDS(Stage2Settings, SED_STAGE2_KEYS)
SED_DEFINE_APPEND_FIELDS(AugmentSettings, SED_AUGMENT_KEYS)
SED_DEFINE_APPEND_FIELDS(MuonSettings, SED_MUON_KEYS)
SED_DEFINE_APPEND_FIELDS(EnsembleSettings, SED_ENSEMBLE_KEYS)
SED_DEFINE_APPEND_FIELDS(DistilSettings, SED_DISTIL_KEYS)
SED_DEFINE_APPEND_FIELDS(EventRule, SED_EVENT_RULE_KEYS)
SED_DEFINE_APPEND_FIELDS(EventSettings, SED_EVENT_KEYS)
SED_DEFINE_APPEND_FIELDS(RunSettings, SED_RUN_KEYS)
SED_DEFINE_APPEND_FIELDS(Settings, SED_TOP_LEVEL_KEYS)

std::vector<Field> make_fields(auto& section, const std::string& prefix = "") {
  std::vector<Field> fields;
  append_fields(fields, section, prefix);
  return fields;
}

std::string_view get_leaf_name(std::string_view key) { return key.substr(key.rfind('.') + 1); }

/// Returns the key to suggest for the unknown `key`. Prefers keys with the same leaf name in another section.
std::string find_closest_key(std::string_view key, const std::vector<Field>& fields) {
  std::vector<std::string> all_keys;
  std::vector<std::string> keys_with_same_leaf;
  for (const Field& field : fields) {
    all_keys.push_back(field.key);
    if (get_leaf_name(field.key) == get_leaf_name(key)) keys_with_same_leaf.push_back(field.key);
  }
  return find_closest_match(key, keys_with_same_leaf.empty() ? all_keys : keys_with_same_leaf);
}

void assign_field(const std::vector<Field>& fields, std::string_view key, const Json& value,
                  std::string_view location) {
  const auto field = std::ranges::find(fields, key, &Field::key);
  if (field == fields.end()) {
    throw InputError("{}: there is no setting '{}'. Did you mean '{}'?", location, key,
                     find_closest_key(key.substr(0, 100), fields));
  }
  std::visit(
      [&](const auto& binding) {
        if (binding.try_assign(value)) return;
        throw InputError("{}: {} is {}, but must be {}", location, key, value.dump(), binding.describe_expected());
      },
      field->binding);
}

Json serialize_fields(const std::vector<Field>& fields);

Json serialize_value(const auto& binding) { return *binding.value; }

Json serialize_value(const DatasetListField& datasets) {
  Json array = Json::array();
  for (SetSettings& dataset : *datasets.value) array.push_back(serialize_fields(make_fields(dataset)));
  return array;
}

Json serialize_fields(const std::vector<Field>& fields) {
  Json values;
  for (const Field& field : fields)
    values[field.key] = std::visit([](const auto& binding) { return serialize_value(binding); }, field.binding);
  return values;
}

void make_path_fields_absolute(const std::vector<Field>& fields, const std::filesystem::path& base_directory) {
  for (const Field& field : fields) {
    const auto* text = std::get_if<StringField>(&field.binding);
    if (text != nullptr && text->is_path && !text->value->empty())
      *text->value = std::filesystem::absolute(base_directory / *text->value).string();
  }
}

/// Avoids the exponent in std::format's shortest form of a round number, such as 1e+05.
std::string format_bound(double bound) { return format_string("{:g}", bound); }
std::string format_bound(int64_t bound) { return std::to_string(bound); }

/// An abbreviation of `describe_expected`, or empty if the default value already shows the type.
std::string summarize_valid_values(const auto& binding) {
  if constexpr (requires { binding.min_value; }) {
    return format_string("{} to {}", format_bound(binding.min_value), format_bound(binding.max_value));
  } else if constexpr (requires { binding.choices; }) {
    return binding.is_path ? "a path" : join(binding.choices, ", ");
  } else {
    return "";
  }
}

void append_descriptions(std::vector<KeyDescription>& descriptions, const std::vector<Field>& fields) {
  const Json values = serialize_fields(fields);
  for (const Field& field : fields) {
    descriptions.emplace_back(
        field.key, values.at(field.key),
        std::visit([](const auto& binding) { return summarize_valid_values(binding); }, field.binding), field.help);
    if (!std::holds_alternative<DatasetListField>(field.binding)) continue;
    SetSettings dataset;
    append_descriptions(descriptions, make_fields(dataset, field.key + "[]."));
  }
}

}  // namespace

std::vector<KeyDescription> describe_keys() {
  Settings defaults;
  std::vector<KeyDescription> descriptions;
  append_descriptions(descriptions, make_fields(defaults));
  return descriptions;
}

bool is_table_key(std::string_view key) {
  Settings defaults;
  return std::ranges::any_of(make_fields(defaults), [&](const Field& field) {
    return field.key == key && std::holds_alternative<StringMapField>(field.binding);
  });
}

void make_paths_absolute(Settings& settings, const std::filesystem::path& base_directory) {
  make_path_fields_absolute(make_fields(settings), base_directory);
  for (SetSettings& dataset : settings.data.sets) make_path_fields_absolute(make_fields(dataset), base_directory);
}

void set_field(Settings& settings, std::string_view key, const Json& value, std::string_view location) {
  assign_field(make_fields(settings), key, value, location);
}

void set_field(SetSettings& dataset, std::string_view key, const Json& value, std::string_view location) {
  assign_field(make_fields(dataset), key, value, location);
}

void finalize_dataset_settings(SetSettings& dataset, std::string_view location) {
  if (dataset.role.empty() || dataset.audio.empty())
    throw InputError("{}: a dataset needs a 'role' and an 'audio' directory", location);
  if (dataset.role == "weak" && dataset.labels.empty())
    throw InputError("{}: a weak dataset needs a table as its 'labels'", location);
  if (dataset.name.empty()) dataset.name = (std::filesystem::path(dataset.audio) / "").parent_path().filename();
}

Json get_all_fields(const Settings& settings) {
  Settings mutable_settings = settings;
  return serialize_fields(make_fields(mutable_settings));
}

Json get_section_fields(const Settings& settings, std::string_view section) {
  const Json all_values = get_all_fields(settings);
  Json values = Json::object();
  for (const auto& [key, value] : all_values.items()) {
    if (key.starts_with(std::string(section) + '.')) values[get_leaf_name(key)] = value;
  }
  return values;
}

}  // namespace sed
