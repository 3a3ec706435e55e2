#include "annotations/durations.h"

#include <algorithm>
#include <map>

#include "annotations/formats/columns.h"
#include "annotations/recording_names.h"
#include "base/error.h"
#include "base/files.h"

namespace sed {

std::vector<RecordingDuration> read_durations(const fs::path& path) {
  const auto is_header = [](Table::Cells cells) { return count_known_columns(cells, {}) >= 2; };
  const auto is_data = [](Table::Cells cells, char) { return cells.size() == 2 && parse_number(cells[1]); };
  const Table table(path, read_text_file(path, Table::kMaxBytes), {is_header, is_data});
  const auto find_column = [&](const char* field, size_t index_without_header) {
    if (!table.has_header()) return index_without_header;
    const std::optional<size_t> column = find_field_column(table, field, {});
    return column ? *column : table.get_column_index(field);  // throws the missing-column error
  };
  const size_t filename_column = find_column("filename", 0);
  const size_t duration_column = find_column("duration", 1);
  table.validate_decimal_marks({duration_column});

  std::vector<RecordingDuration> durations;
  std::map<std::string, double> seconds_by_name;
  for (const Table::Row& row : table.rows()) {
    if (!table.has_header() && (row.cells.size() != 2 || !parse_number(row[duration_column]))) {
      throw InputError("{}: expected the column names 'filename' and 'duration', or one filename and its duration",
                       table.format_location(row));
    }
    const std::string name = normalize_recording_name(table.get_identifier(row, filename_column));
    const double seconds = table.get_seconds(row, duration_column);
    if (name.empty() || seconds == 0)
      throw InputError("{}: expected a filename and a duration above 0, got '{}' and {}", table.format_location(row),
                       name, seconds);
    const auto [entry, is_new] = seconds_by_name.emplace(name, seconds);
    if (is_new) durations.push_back({name, seconds});
    if (entry->second != seconds)
      throw InputError("{}: the duration of {} is {} s in this row, but {} s in an earlier row",
                       table.format_location(row), name, seconds, entry->second);
  }
  return durations;
}

}  // namespace sed
