#include "annotations/formats/event_rows.h"

#include <algorithm>
#include <array>

#include "annotations/formats/columns.h"
#include "base/text.h"

namespace sed {
namespace {

constexpr double kMaxConfidence = 1.001;  // a computed soft label, such as MAESTRO's, may exceed 1 by rounding error

/// Whether `cell` is a missing-value marker of R, pandas or a spreadsheet.
bool is_missing_value(std::string_view cell) {
  constexpr std::array<std::string_view, 7> kMissingValueMarkers = {"", "na", "nan", "n/a", "#n/a", "null", "none"};
  return std::ranges::contains(kMissingValueMarkers, to_lower(cell));
}

/// Whether the table has only the columns of a Sonic Visualiser time-instants layer.
bool is_point_table(const Table& table) {
  constexpr std::array<std::string_view, 6> kPointLayerColumns = {"", "filename", "time", "value", "level", "label"};
  return std::ranges::all_of(table.header().cells, [&](std::string_view cell) {
    return std::ranges::contains(kPointLayerColumns, normalize_column_name(cell));
  });
}

}  // namespace

EventColumns find_event_columns(const Table& table, const ColumnNames& configured) {
  const auto find_column = [&](const char* field) { return find_field_column(table, field, configured); };
  const std::optional<size_t> onset = find_column("onset");
  if (!onset) throw UnknownLabelFormatError("{}", describe_missing_column(table, "onset"));
  EventColumns columns{.filename = find_column("filename"), .onset = *onset, .confidence = find_column("confidence")};
  if (configured.contains("offset") || !configured.contains("duration")) columns.offset = find_column("offset");
  if (columns.offset == onset && !configured.contains("offset")) columns.offset.reset();
  if (!columns.offset) columns.duration = find_column("duration");
  if (!columns.offset && !columns.duration && !configured.contains("offset") && !is_point_table(table))
    throw InputError("{}", describe_missing_column(table, "offset"));
  return columns;
}

ConfidenceColumn::ConfidenceColumn(const Table& table, std::optional<size_t> column, const LabelOptions& options)
    : table_(&table) {
  if (!column || options.confidence_mode == ConfidenceMode::kIgnore) return;
  const auto is_numeric = [index = *column](const Table::Row& row) { return parse_number(row[index]).has_value(); };
  if (std::ranges::any_of(table.rows(), is_numeric)) column_ = column;
}

double ConfidenceColumn::parse_confidence(const Table::Row& row) const {
  if (!column_ || is_missing_value(row[*column_])) return 1;
  const std::optional<double> confidence = parse_number(row[*column_]);
  if (confidence && *confidence >= 0 && *confidence <= kMaxConfidence) return std::min(*confidence, 1.0);
  throw InputError(
      "{}: {} is '{:.100}', but a confidence must be a number from 0 to 1. To ignore the column, use columns = {{ "
      "confidence = \"\" }} for a set, or --reference-column confidence= for score",
      table_->format_location(row), table_->describe_column(*column_), row[*column_]);
}

EventRowReader::EventRowReader(const Table& table, const EventColumns& columns, LabelBuilder& builder)
    : table_(&table),
      columns_(columns),
      builder_(&builder),
      confidence_column_(table, columns.confidence, builder.options()),
      is_birdnet_(table.find_column_index("common name") || table.find_column_index("species code")) {
  table.validate_decimal_marks({columns.onset, columns.offset.value_or(columns.duration.value_or(columns.onset))});
  if (!columns.filename) builder.add_recording(builder.default_recording());
}

bool EventRowReader::has_times(const Table::Row& row) const {
  return !is_missing_value(row[columns_.onset]) || (columns_.offset && !is_missing_value(row[*columns_.offset]));
}

Event EventRowReader::parse_event(const Table::Row& row) const {
  const double onset = table_->get_seconds(row, columns_.onset);
  double offset = onset;
  if (columns_.offset) offset = table_->get_seconds(row, *columns_.offset);
  if (columns_.duration) offset += table_->get_seconds(row, *columns_.duration);
  if (!columns_.label) return {onset, offset};
  // Audacity has no quoting, so its labels may start with a quote mark.
  return {onset, offset,
          std::string(table_->has_header() ? table_->get_identifier(row, *columns_.label) : row[*columns_.label])};
}

Annotation& EventRowReader::add_recording(const Table::Row& row) {
  if (!columns_.filename) return builder_->add_recording(builder_->default_recording());
  return add_row_recording(*table_, row, *columns_.filename, *builder_);
}

void EventRowReader::add_event(const Table::Row& row, Event event, std::optional<FrequencyBand> band) {
  Annotation& annotation = add_recording(row);
  if (is_birdnet_ && event.label == "nocall") return;  // BirdNET's row for a recording without detections
  const double confidence = confidence_column_.parse_confidence(row);
  if (builder_->accepts_confidence(confidence))
    builder_->add_event(annotation, std::move(event), [&] { return table_->format_location(row); }, band, confidence);
}

void EventRowReader::add_row(const Table::Row& row, std::optional<FrequencyBand> band) {
  if (has_times(row) || (columns_.label && !is_missing_value(row[*columns_.label]))) {
    add_event(row, parse_event(row), band);
  } else {
    add_recording(row);
  }
}

Annotation& add_row_recording(const Table& table, const Table::Row& row, size_t column, LabelBuilder& builder) {
  const std::string_view name = table.get_identifier(row, column);
  if (name.empty()) throw InputError("{}: the row has no filename", table.format_location(row));
  return builder.add_recording(name);
}

std::optional<FrequencyBand> parse_frequency_band(std::string_view low, std::string_view high) {
  const std::optional<double> low_hertz = parse_number(low);
  const std::optional<double> high_hertz = parse_number(high);
  if (!low_hertz || !high_hertz || *low_hertz < 0 || *high_hertz <= *low_hertz) return std::nullopt;
  return FrequencyBand{*low_hertz, *high_hertz};
}

}  // namespace sed
