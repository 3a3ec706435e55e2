#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/table.h"
#include "config/settings.h"

// Finds the column of each field of a label table: the one that `configured` names, or else one with a name
// that a known tool uses. The fields are filename, onset, offset, duration, event_label, event_labels and confidence.
namespace sed {

/// Throws if a key of `configured` is not a field.
void validate_column_fields(const ColumnNames& configured);

/// Returns the number of `cells` that are a column name of any field, or 0 if half or more are numbers.
size_t count_known_columns(Table::Cells cells, const ColumnNames& configured);

/// Whether `cell` is a name of the column of `field`.
bool is_column_name(std::string_view cell, const std::string& field, const ColumnNames& configured);

/// Returns the index of the column of `field`, preferring a non-empty column, or nullopt if its configured name is "".
/// Throws if a configured column is absent, or if two columns with different content could be the label.
std::optional<size_t> find_field_column(const Table& table, const std::string& field, const ColumnNames& configured);

/// Returns the error message for a table that lacks `field`, which explains how to configure its column.
std::string describe_missing_column(const Table& table, std::string_view field);

bool has_audio_extension(std::string_view name);

}  // namespace sed
