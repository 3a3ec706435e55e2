#include "annotations/formats/headerless.h"

#include <algorithm>

#include "annotations/formats/columns.h"
#include "annotations/formats/event_rows.h"
#include "annotations/formats/registry.h"
#include "base/text.h"

// A table without a header. The layouts, by the index of the onset:
//   0  onset, offset, label[, confidence]             Audacity, TUT 2016, MAESTRO, BirdNET
//   0  time, value, duration, label; or time, label   Sonic Visualiser
//   1  filename, onset, offset, label[, confidence]   DCASE
//   2  filename, scene, onset, offset, label, ...     TUT 2017
namespace sed {
namespace {

bool is_number(std::string_view cell) { return parse_number(cell).has_value(); }

bool is_text(std::string_view cell) { return !cell.empty() && !is_number(cell); }

/// Includes a clock time such as 1:05.5, so that it is reported as an invalid time and not as an unknown format.
bool is_time_like(std::string_view cell) {
  return is_number(cell) || (cell.contains(':') && cell.find_first_not_of("0123456789:.,") == std::string_view::npos);
}

std::optional<size_t> find_onset_index(Table::Cells cells, char delimiter) {
  if (cells.size() < 2) return std::nullopt;
  if (is_time_like(cells[0]) && is_time_like(cells[1])) return 0;
  if (delimiter != ' ' && cells.size() == 2 && cells[0].contains('.') && is_number(cells[0])) return 0;
  if (delimiter == ' ' && !has_audio_extension(cells[0])) return std::nullopt;
  for (size_t index = 1; index <= 2 && index + 1 < cells.size(); ++index) {
    if (is_number(cells[index]) && is_number(cells[index + 1])) return index;
  }
  return std::nullopt;
}

[[noreturn]] void throw_ambiguous_columns(const Table& table, const Table::Row& row) {
  throw InputError(
      "{}: the table has no header, and the meaning of its columns is ambiguous. Add a first line that names them, "
      "such as: filename, onset, offset, event_label",
      table.format_location(row));
}

/// Whether `rows` are a Sonic Visualiser region layer: time, value, duration, label. Three numbers and a label could
/// also start with a numeric filename, or be an onset, an offset and a confidence.
bool is_region_layer(std::span<const Table::Row> rows) {
  const auto could_end_in_confidence = [](const Table::Row& row) {
    return parse_number(row[0]) <= parse_number(row[1]) && parse_number(row[2]) <= 1;
  };
  return std::ranges::any_of(rows, [](const Table::Row& row) { return row[0].contains('.'); }) &&
         !std::ranges::all_of(rows, could_end_in_confidence);
}

/// `rows` starts with the first row that has times.
EventColumns infer_columns(const Table& table, std::span<const Table::Row> rows, size_t onset_column) {
  const Table::Row& first_event_row = rows.front();
  if (first_event_row.cells.size() == 2 && !is_time_like(first_event_row[1])) return {.onset = 0, .label = 1};
  const size_t label_column = onset_column + 2;
  const auto has_cell = [&](size_t column, bool (*predicate)(std::string_view)) {
    return std::ranges::any_of(rows, [&](const Table::Row& row) { return row[0] != "\\" && predicate(row[column]); });
  };
  const bool has_text_label = has_cell(label_column, is_text);
  if (!has_text_label && has_cell(label_column, is_number) && has_cell(label_column + 1, is_text)) {
    if (onset_column == 0 && is_region_layer(rows)) return {.onset = 0, .duration = 2, .label = 3};
    throw_ambiguous_columns(table, first_event_row);
  }
  // Sonic Visualiser's regions without labels end in their durations.
  const auto is_fraction = [](std::string_view cell) { return is_number(cell) && cell.contains('.'); };
  if (table.delimiter() == ',' && !has_text_label && has_cell(label_column, is_fraction))
    throw_ambiguous_columns(table, first_event_row);
  if (onset_column > 0 && !has_text_label && !has_cell(label_column, is_number))
    throw_ambiguous_columns(table, first_event_row);
  for (const Table::Row& row : rows) {
    // Any delimiter except a tab may also occur inside a label or a number.
    if (table.delimiter() != '\t' && onset_column < 2 &&
        (is_text(row[label_column + 1]) || row.cells.size() > label_column + 2))
      throw_ambiguous_columns(table, row);
  }
  return {.filename = onset_column > 0 ? std::optional<size_t>(0) : std::nullopt,
          .onset = onset_column,
          .offset = onset_column + 1,
          .label = label_column,
          .confidence = onset_column < 2 && !has_cell(label_column + 1, is_text) ? std::optional(label_column + 1)
                                                                                 : std::nullopt};
}

/// A file without events is empty, or in TUT's case contains only its recording's name and scene.
void read_table_without_events(const Table& table, LabelBuilder& builder) {
  const std::string extension = to_lower(std::filesystem::path(table.path()).extension().string());
  if (table.rows().empty() && extension != ".txt" && extension != ".ann" && extension != ".lab")
    throw InputError("{} is empty. A table without events must still have a header", table.path());
  if (table.rows().empty()) builder.add_recording(builder.default_recording());
  for (const Table::Row& row : table.rows()) {
    if (extension != ".ann" || row.cells.size() > 2 || !has_audio_extension(row[0]))
      throw UnknownLabelFormatError("{}: found neither the names of known columns nor a row with times",
                                    table.format_location(row));
    builder.add_recording(row[0]);
  }
}

bool is_headerless_table(const Table& table) { return !table.has_header(); }

void read_headerless_table(const Table& table, LabelBuilder& builder) {
  const std::vector<Table::Row>& rows = table.rows();
  const auto first_event_row =
      std::ranges::find_if(rows, [&](const Table::Row& row) { return is_event_row(row.cells, table.delimiter()); });
  if (first_event_row == rows.end()) {
    read_table_without_events(table, builder);
    return;
  }
  const size_t onset_column = find_onset_index(first_event_row->cells, table.delimiter()).value_or(0);
  for (auto row = rows.begin(); row != first_event_row; ++row) {
    if (is_text((*row)[onset_column]) && is_text((*row)[onset_column + 1]))
      throw InputError("{}", describe_missing_column(table, "onset"));
  }
  const EventColumns columns = infer_columns(table, {first_event_row, rows.end()}, onset_column);
  const auto is_title = [&](const Table::Row& row) {
    if (row.line > first_event_row->line || row.cells.size() > 1 || is_time_like(row[0])) return false;
    return !columns.filename ||
           (has_audio_extension((*first_event_row)[0]) ? !has_audio_extension(row[0]) : row[0].contains(' '));
  };
  EventRowReader reader(table, columns, builder);
  for (auto row = rows.begin(); row != rows.end(); ++row) {
    if ((*row)[0] == "\\" || is_title(*row)) continue;
    // In Audacity's files, a line that starts with a backslash gives the frequencies of the label above it.
    const auto next = std::next(row);
    const bool has_band = next != rows.end() && (*next)[0] == "\\";
    reader.add_row(*row, has_band ? parse_frequency_band((*next)[1], (*next)[2]) : std::nullopt);
  }
}

}  // namespace

bool is_event_row(Table::Cells cells, char delimiter) { return find_onset_index(cells, delimiter).has_value(); }

TableFormat get_headerless_table_format() { return {.matches = is_headerless_table, .read = read_headerless_table}; }

}  // namespace sed
