#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "annotations/formats/columns.h"
#include "annotations/formats/event_rows.h"
#include "annotations/formats/registry.h"

// A Raven selection table, which is also BirdNET's default output.
namespace sed {
namespace {

/// "Begin File" has no directory. Throws if one name has two start times in the sequence: two recordings share it.
void validate_distinct_filenames(const Table& table, const EventColumns& columns, size_t file_offset_column) {
  constexpr double kToleranceSeconds = 1;
  const std::optional<size_t> filename_column = table.find_column_index("begin file");
  if (!filename_column || filename_column != columns.filename) return;
  std::map<std::string_view, double> start_by_filename;
  for (const Table::Row& row : table.rows()) {
    const std::optional<double> onset = parse_number(row[columns.onset]);
    const std::optional<double> onset_in_file = parse_number(row[file_offset_column]);
    if (!onset || !onset_in_file) continue;
    const double start_seconds = *onset - *onset_in_file;
    const double first_start_seconds =
        start_by_filename.try_emplace(row[*filename_column], start_seconds).first->second;
    if (std::abs(start_seconds - first_start_seconds) <= kToleranceSeconds) continue;
    throw InputError(
        "{}: two recordings are named '{}': they start at {:.0f} s and {:.0f} s. Add Raven's column 'Begin Path'",
        table.format_location(row), row[*filename_column], first_start_seconds, start_seconds);
  }
}

bool is_raven_table(const Table& table) { return table.find_column_index("begin time (s)").has_value(); }

// A selection has a row for each view. In a table of several recordings, "Begin Time (s)" counts from the start of
// the first recording, and "File Offset (s)" from the start of the selection's recording.
void read_raven_table(const Table& table, LabelBuilder& builder) {
  if (table.rows().empty()) {
    builder.add_recording(builder.default_recording());
    return;
  }
  EventColumns columns = find_event_columns(table, builder.options().columns);
  columns.label = find_field_column(table, "event_label", builder.options().columns);
  if (!columns.label) throw InputError("{}", describe_missing_column(table, "event_label"));
  const std::optional<size_t> selection_column = table.find_column_index("selection");
  const std::optional<size_t> file_offset_column = table.find_column_index("file offset (s)");
  const std::optional<size_t> low_frequency_column = table.find_column_index("low freq (hz)");
  const std::optional<size_t> high_frequency_column = table.find_column_index("high freq (hz)");
  if (file_offset_column) {
    table.validate_decimal_marks({columns.onset, *file_offset_column});
    validate_distinct_filenames(table, columns, *file_offset_column);
  }

  EventRowReader reader(table, columns, builder);
  const auto get_filename = [&](const Table::Row& row) { return columns.filename ? row[*columns.filename] : ""; };
  std::set<std::tuple<std::string_view, std::string_view, Event>> seen_selections;
  for (const Table::Row& row : table.rows()) {
    if (columns.filename && !reader.has_times(row)) {
      reader.add_row(row);
      continue;
    }
    // Also catches rows that are shifted against the header, which would give valid but wrong times.
    if (selection_column && !row[*selection_column].empty()) std::ignore = table.get_number(row, *selection_column);
    Event event = reader.parse_event(row);
    if (selection_column && !seen_selections.emplace(row[*selection_column], get_filename(row), event).second) continue;
    if (columns.filename && file_offset_column && event.onset_seconds <= event.offset_seconds) {
      const double onset_seconds = table.get_seconds(row, *file_offset_column);
      event.offset_seconds = std::max(event.offset_seconds + (onset_seconds - event.onset_seconds), onset_seconds);
      event.onset_seconds = onset_seconds;
    } else if (!file_offset_column && get_filename(row) != get_filename(table.rows().front())) {
      throw InputError("{}: the table covers several files, so it needs Raven's column 'File Offset (s)'",
                       table.format_location(row));
    }
    reader.add_event(row, std::move(event),
                     low_frequency_column && high_frequency_column
                         ? parse_frequency_band(row[*low_frequency_column], row[*high_frequency_column])
                         : std::nullopt);
  }
}

}  // namespace

TableFormat get_raven_table_format() { return {.matches = is_raven_table, .read = read_raven_table}; }

}  // namespace sed
