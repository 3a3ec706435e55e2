#include <algorithm>

#include "annotations/formats/columns.h"
#include "annotations/formats/event_rows.h"
#include "annotations/formats/registry.h"

// A table with a header and one event in each row: DCASE, AudioSet strong, MAESTRO, BirdNET's CSV, DAS, vak, Sonic
// Visualiser, and any table whose columns the options name. It matches any header, so it is last in the registry.
namespace sed {
namespace {

/// Whether every cell is a number, as in the tables that `detect --scores` writes beside the audio.
bool is_numeric_table(const Table& table) {
  return std::ranges::all_of(table.rows(), [](const Table::Row& row) {
    return std::ranges::all_of(row.cells, [](std::string_view cell) { return parse_number(cell).has_value(); });
  });
}

bool is_event_table(const Table& table) { return table.has_header(); }

void read_event_table(const Table& table, LabelBuilder& builder) {
  EventColumns columns = find_event_columns(table, builder.options().columns);
  columns.label = find_field_column(table, "event_label", builder.options().columns);
  if (!columns.label || columns.label == columns.filename) {
    const std::string message = describe_missing_column(table, "event_label");
    if (is_numeric_table(table)) throw UnknownLabelFormatError("{}", message);
    throw InputError("{}", message);
  }
  // DAS lists a class that has no events as a row without times.
  const bool is_das = table.find_column_index("start_seconds") && table.find_column_index("name") == columns.label;
  // AudioSet's framed tables also list the frames from which a class is absent.
  const std::optional<size_t> presence_column = table.find_column_index("present");
  EventRowReader reader(table, columns, builder);
  for (const Table::Row& row : table.rows()) {
    if (presence_column && row[*presence_column] == "NOT_PRESENT") {
      reader.add_recording(row);
    } else if (!is_das || reader.has_times(row)) {
      reader.add_row(row);
    }
  }
}

}  // namespace

TableFormat get_event_table_format() { return {.matches = is_event_table, .read = read_event_table}; }

}  // namespace sed
