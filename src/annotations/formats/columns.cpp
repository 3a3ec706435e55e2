#include "annotations/formats/columns.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <vector>

#include "annotations/recording_names.h"
#include "base/error.h"
#include "base/text.h"

namespace sed {
namespace {

/// Normalized column names in tiers of decreasing priority. The names within a tier have equal priority.
using NameTiers = std::vector<std::vector<std::string_view>>;

const std::map<std::string, NameTiers>& get_default_column_names() {
  static const std::map<std::string, NameTiers> names = {
      {"filename",
       {{"filename"},
        {"beginpath"},
        {"beginfile", "audiofilename", "segmentid", "notatedpath", "filepath", "audiopath", "audiofile", "soundfiles",
         "fname", "file", "path", "audio", "recording", "recordingid", "clip", "clipid"}}},
      {"onset",
       {{"begintimes", "onset", "onsets", "onsetseconds", "starttimeseconds", "startseconds", "starts", "starttimes",
         "start", "starttime", "onsettime", "begin", "begintime", "time"}}},
      {"offset",
       {{"endtimes", "offset", "offsets", "offsetseconds", "endtimeseconds", "stopseconds", "endseconds", "ends", "end",
         "endtime", "offsettime", "stop", "stoptime"}}},
      {"duration", {{"duration", "durations", "durationseconds", "deltatimes"}}},
      {"event_label",
       {{"eventlabel"},
        {"label", "class", "species", "commonname", "annotation", "calltype", "type"},
        {"scientificname"},
        {"speciescode", "name", "event", "category", "tag", "tags", "labels", "classname"}}},
      {"event_labels",
       {{"eventlabels"}, {"labels", "tags", "classes", "eventlabel", "label", "tag", "class", "category", "species"}}},
      {"confidence", {{"confidence"}}},
  };
  return names;
}

bool is_nonempty_column(const Table& table, size_t column) {
  return std::ranges::any_of(table.rows(), [&](const Table::Row& row) { return !row[column].empty(); });
}

void require_equal_columns(const Table& table, const std::string& field, size_t first_column, size_t second_column) {
  const auto row = std::ranges::find_if(table.rows(), [&](const Table::Row& candidate) {
    return !candidate[second_column].empty() && candidate[first_column] != candidate[second_column];
  });
  if (row == table.rows().end()) return;
  throw InputError(
      "{0}: the columns '{1}' and '{2}' are both filled, and either could be the label: here they are '{3:.100}' and "
      "'{4:.100}'. Choose one, as in columns = {{ {5} = \"{1}\" }} for a set, or --reference-column or "
      "--prediction-column '{5}={1}' for score",
      table.format_location(*row), table.header()[first_column], table.header()[second_column], (*row)[first_column],
      (*row)[second_column], field);
}

/// Finds a column of only audio filenames, whatever its name. Ignoring it would merge all recordings into one.
std::optional<size_t> find_audio_column(const Table& table) {
  for (size_t column = 0; column < table.header().cells.size() && !table.rows().empty(); ++column) {
    if (std::ranges::all_of(table.rows(), [&](const Table::Row& row) { return has_audio_extension(row[column]); }))
      return column;
  }
  return std::nullopt;
}

}  // namespace

void validate_column_fields(const ColumnNames& configured) {
  const auto fields = std::views::keys(get_default_column_names());
  for (const std::string& field : std::views::keys(configured)) {
    if (get_default_column_names().contains(field)) continue;
    throw InputError("a column is named for the field '{}', but the fields are: {}", field,
                     join({fields.begin(), fields.end()}, ", "));
  }
}

bool is_column_name(std::string_view cell, const std::string& field, const ColumnNames& configured) {
  const std::string name = normalize_column_name(cell);
  const auto entry = configured.find(field);
  if (entry != configured.end() && !name.empty() && name == normalize_column_name(entry->second)) return true;
  return std::ranges::contains(std::views::join(get_default_column_names().at(field)), name);
}

size_t count_known_columns(Table::Cells cells, const ColumnNames& configured) {
  if (std::ranges::count_if(cells, [](std::string_view cell) { return parse_number(cell).has_value(); }) * 2 >=
      std::ssize(cells))
    return 0;  // a row of data
  return std::ranges::count_if(cells, [&](std::string_view cell) {
    return std::ranges::any_of(std::views::keys(get_default_column_names()),
                               [&](const std::string& field) { return is_column_name(cell, field, configured); });
  });
}

std::optional<size_t> find_field_column(const Table& table, const std::string& field, const ColumnNames& configured) {
  if (const auto entry = configured.find(field); entry != configured.end())
    return entry->second.empty() ? std::nullopt : std::optional(table.get_column_index(entry->second));
  const bool is_label = field.starts_with("event_label");
  std::optional<size_t> first_empty_column;
  for (const std::vector<std::string_view>& tier : get_default_column_names().at(field)) {
    std::optional<size_t> selected_column;
    for (const std::string_view name : tier) {
      const std::optional<size_t> column = table.find_column_index(name);
      if (!column) continue;
      // A column with the field's own name is the field, even if it is empty.
      if (!is_nonempty_column(table, *column) && name != normalize_column_name(field)) {
        first_empty_column = first_empty_column.value_or(*column);
      } else if (selected_column) {
        require_equal_columns(table, field, *selected_column, *column);
      } else {
        selected_column = column;
        if (!is_label) break;
      }
    }
    if (selected_column) return selected_column;
  }
  if (field != "filename") return first_empty_column;
  return table.rows().empty() ? first_empty_column : find_audio_column(table);
}

std::string describe_missing_column(const Table& table, std::string_view field) {
  const Table::Row& row = table.has_header() || table.rows().empty() ? table.header() : table.rows().front();
  return format_string(
      "{0}: found no '{1}' column among: {2:.300}. Rename one, or name it with columns = {{ {1} = \"NAME\" }} for a "
      "set, or with --reference-column or --prediction-column {1}=NAME for score",
      table.format_location(row), field, join({row.cells.begin(), row.cells.end()}, ", "));
}

bool has_audio_extension(std::string_view name) { return strip_audio_extension(name) != name; }

}  // namespace sed
