#include <algorithm>

#include "annotations/formats/event_rows.h"
#include "annotations/formats/registry.h"
#include "base/text.h"

// DCASE's few-shot task: one column for each class, with POS, NEG or UNK in each cell.
namespace sed {
namespace {

bool is_few_shot_state(std::string_view cell) {
  const std::string state = to_lower(cell);
  return state == "pos" || state == "neg" || state == "unk";
}

std::vector<size_t> list_class_columns(const Table& table) {
  std::vector<size_t> columns;
  for (size_t column = 0; column < table.header().cells.size(); ++column) {
    if (std::ranges::any_of(table.rows(), [&](const Table::Row& row) { return is_few_shot_state(row[column]); }))
      columns.push_back(column);
  }
  return columns;
}

bool is_few_shot_table(const Table& table) {
  if (!table.find_column_index("audiofilename") || !table.find_column_index("starttime")) return false;
  return table.rows().empty() || table.header().cells.size() == 3 || !list_class_columns(table).empty();
}

void read_few_shot_table(const Table& table, LabelBuilder& builder) {
  const std::vector<size_t> class_columns = list_class_columns(table);
  EventRowReader reader(table, find_event_columns(table, builder.options().columns), builder);
  for (const Table::Row& row : table.rows()) {
    const bool has_state = std::ranges::any_of(class_columns, [&](size_t column) { return !row[column].empty(); });
    if (reader.has_times(row) && !class_columns.empty() && !has_state) {
      builder.add_omission("rows without POS, NEG or UNK", table.format_location(row));
      continue;
    }
    reader.add_recording(row);
    if (!reader.has_times(row)) continue;
    const auto add_event = [&](std::string_view label) {
      Event event = reader.parse_event(row);
      event.label = label;
      reader.add_event(row, std::move(event));
    };
    // The task's predictions have no class column. They are for the class that its references call Q.
    if (class_columns.empty()) add_event("Q");
    for (const size_t column : class_columns) {
      const std::string state = to_lower(row[column]);
      if (state == "pos") add_event(table.header()[column]);
      if (state == "unk") builder.add_omission("events that are marked UNK", table.format_location(row));
      if (state.empty() || is_few_shot_state(state)) continue;
      throw InputError("{}: {} is '{:.100}', but must be POS, NEG or UNK", table.format_location(row),
                       table.describe_column(column), row[column]);
    }
  }
}

}  // namespace

TableFormat get_few_shot_table_format() { return {.matches = is_few_shot_table, .read = read_few_shot_table}; }

}  // namespace sed
