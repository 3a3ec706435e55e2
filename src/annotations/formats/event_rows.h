#pragma once

#include <optional>

#include "annotations/formats/label_builder.h"
#include "base/table.h"

// Row parsing that is common to the readers of event tables.
namespace sed {

/// The column index of each field. If there is neither an offset nor a duration, every event has zero duration.
struct EventColumns {
  std::optional<size_t> filename;
  size_t onset = 0;
  std::optional<size_t> offset;
  std::optional<size_t> duration;
  std::optional<size_t> label;
  std::optional<size_t> confidence;
};

/// Finds every column except the label's, in a table with a header.
/// Throws UnknownLabelFormatError if there is no onset column.
EventColumns find_event_columns(const Table& table, const ColumnNames& configured);

/// The confidence column of a ground-truth table.
class ConfidenceColumn {
 public:
  /// The column is unused with `ConfidenceMode::kIgnore`, or if `column` is absent or has no numeric cell.
  ConfidenceColumn(const Table& table, std::optional<size_t> column, const LabelOptions& options);

  /// Returns the row's confidence, or 1 if it has none. Throws if it is not from 0 to 1.
  [[nodiscard]] double parse_confidence(const Table::Row& row) const;

 private:
  const Table* table_;
  std::optional<size_t> column_;
};

/// Reads the rows of one table into a LabelBuilder.
class EventRowReader {
 public:
  /// Validates the decimal marks of the times. Adds the default recording if there is no filename column.
  EventRowReader(const Table& table, const EventColumns& columns, LabelBuilder& builder);

  /// Whether the row's time cells are not all empty or NaN.
  [[nodiscard]] bool has_times(const Table::Row& row) const;

  [[nodiscard]] Event parse_event(const Table::Row& row) const;

  /// Adds the row's recording to the builder, and returns its annotation.
  Annotation& add_recording(const Table::Row& row);

  /// Adds `event` to the row's recording, unless the row's confidence is too low.
  void add_event(const Table::Row& row, Event event, std::optional<FrequencyBand> band = std::nullopt);

  /// Adds the row's event. A row without times and a label adds only its recording.
  void add_row(const Table::Row& row, std::optional<FrequencyBand> band = std::nullopt);

 private:
  const Table* table_;
  EventColumns columns_;
  LabelBuilder* builder_;
  ConfidenceColumn confidence_column_;
  bool is_birdnet_;
};

/// Adds the recording that is named in `column`, and returns its annotation. An empty name is an error.
Annotation& add_row_recording(const Table& table, const Table::Row& row, size_t column, LabelBuilder& builder);

/// Parses two cells in hertz. Returns nullopt unless both are numbers and 0 <= `low` < `high`.
std::optional<FrequencyBand> parse_frequency_band(std::string_view low, std::string_view high);

}  // namespace sed
