#include "annotations/formats/registry.h"

#include <algorithm>
#include <array>

#include "annotations/formats/columns.h"
#include "annotations/formats/headerless.h"

namespace sed {
namespace {

#define SED_GET_FORMAT(function) function(),
auto list_text_formats() { return std::array{SED_FOR_EACH_TEXT_FORMAT(SED_GET_FORMAT)}; }
auto list_table_formats() { return std::array{SED_FOR_EACH_TABLE_FORMAT(SED_GET_FORMAT)}; }
#undef SED_GET_FORMAT

}  // namespace

void read_strong_labels(const std::filesystem::path& path, std::string text, LabelBuilder& builder) {
  for (const TextFormat& format : list_text_formats()) {
    if (!format.matches(path, text)) continue;
    format.read(path, text, builder);
    return;
  }
  const ColumnNames& columns = builder.options().columns;
  const Table table(path, std::move(text),
                    {[&](Table::Cells cells) { return count_known_columns(cells, columns) >= 2; }, is_event_row});
  // The headerless table and the event table together match every table.
  for (const TableFormat& format : list_table_formats()) {
    if (!format.matches(table)) continue;
    format.read(table, builder);
    return;
  }
}

std::vector<std::string> list_label_extensions() {
  std::vector<std::string> extensions = {".txt", ".tsv", ".csv", ".ann", ".lab"};  // of the table formats
  for (const TextFormat& format : list_text_formats()) {
    if (!std::ranges::contains(extensions, format.extension)) extensions.emplace_back(format.extension);
  }
  return extensions;
}

}  // namespace sed
