#include "annotations/formats/recording_table.h"

#include <algorithm>
#include <ranges>

#include "annotations/formats/columns.h"
#include "annotations/formats/event_rows.h"
#include "base/text.h"

namespace sed {
namespace {

/// Splits a cell at its commas, except where consecutive parts make a known class, such as "Baby cry, infant cry".
/// The longest match takes precedence.
std::vector<std::string> split_tags(std::string_view cell, const LabelBuilder& builder) {
  constexpr size_t kMaxPartsInClass = 8;
  std::vector<std::string_view> parts;
  for (const auto part : std::views::split(cell, ',')) parts.emplace_back(part);
  const auto join_parts = [&](size_t first_part, size_t part_count) {
    return trim(
        {std::to_address(parts[first_part].begin()), std::to_address(parts[first_part + part_count - 1].end())});
  };
  std::vector<std::string> tags;
  for (size_t first_part = 0; first_part < parts.size();) {
    size_t part_count = std::min(kMaxPartsInClass, parts.size() - first_part);
    while (part_count > 1 && !builder.is_known_label(join_parts(first_part, part_count))) --part_count;
    if (!join_parts(first_part, part_count).empty()) tags.emplace_back(join_parts(first_part, part_count));
    first_part += part_count;
  }
  return tags;
}

void add_tags(const Table& table, const Table::Row& row, size_t column, double confidence, Annotation& annotation,
              LabelBuilder& builder) {
  if (const std::string_view next_cell = row[column + 1];
      table.header()[column + 1].empty() && next_cell.find_first_not_of("0123456789") != std::string_view::npos) {
    throw InputError("{}: '{}' is in a column without a name. Put all of a clip's labels in one cell",
                     table.format_location(row), next_cell);
  }
  for (const std::string& tag : split_tags(table.get_identifier(row, column), builder)) {
    const bool is_list_syntax = tag.starts_with('[') || tag.find_first_of(";|") != std::string::npos;
    if ((is_list_syntax || to_lower(tag) == "nan") && !builder.is_known_label(tag)) {
      throw InputError("{}: {} is '{:.100}'. Put only commas between labels, and leave it empty for none",
                       table.format_location(row), table.describe_column(column), row[column]);
    }
    builder.add_tag(annotation, tag, [&] { return table.format_location(row); }, confidence);
  }
}

}  // namespace

void read_recording_table(const std::filesystem::path& path, std::string text, LabelKind kind, LabelBuilder& builder) {
  const ColumnNames& configured = builder.options().columns;
  const bool has_tags = kind == LabelKind::kWeak;
  const auto is_header = [&](Table::Cells cells) {
    const auto is_filename = [&](std::string_view cell) { return is_column_name(cell, "filename", configured); };
    if (std::ranges::any_of(cells, has_audio_extension)) return false;
    return has_tags ? count_known_columns(cells, configured) >= 2 : std::ranges::any_of(cells, is_filename);
  };
  const auto is_data = [&](Table::Cells cells, char delimiter) {
    return delimiter != ' ' && has_audio_extension(cells[0]) && (!has_tags || cells.size() > 1);
  };
  const Table table(path, std::move(text), {is_header, is_data});

  const auto find_column = [&](const char* field, size_t index_without_header) {
    if (!table.has_header() && !table.rows().empty() && has_audio_extension(table.rows().front()[0]))
      return index_without_header;
    const std::optional<size_t> column =
        table.has_header() ? find_field_column(table, field, configured) : std::nullopt;
    if (!column) throw InputError("{}", describe_missing_column(table, field));
    return *column;
  };
  const size_t tag_column = has_tags ? find_column("event_labels", 1) : 0;
  const size_t filename_column = find_column("filename", 0);
  const ConfidenceColumn confidence_column(table, find_field_column(table, "confidence", configured),
                                           builder.options());
  for (const Table::Row& row : table.rows()) {
    Annotation& annotation = add_row_recording(table, row, filename_column, builder);
    if (!has_tags) continue;
    const double confidence = confidence_column.parse_confidence(row);
    if (builder.accepts_confidence(confidence)) add_tags(table, row, tag_column, confidence, annotation, builder);
  }
}

}  // namespace sed
