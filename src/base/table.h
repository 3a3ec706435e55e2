#pragma once

#include <filesystem>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sed {

/// A delimited text table, as written by hand, by spreadsheets or by R: separated by tabs, semicolons or commas,
/// optionally quoted, with any line ending, and with columns in any order and letter case.
class Table {
 public:
  static constexpr size_t kMaxBytes = size_t{1} << 30;
  static constexpr double kMaxSeconds = 1e8;  // three years

  using Cells = std::span<const std::string_view>;

  struct Row {
    int line = 0;  // 1-based
    Cells cells;   // trimmed, without trailing empty cells; R's unquoted NA is empty

    std::string_view operator[](size_t column) const { return column < cells.size() ? cells[column] : ""; }
  };

  /// Predicates on one line, split by each candidate delimiter in turn. The first match selects the delimiter.
  struct Layout {
    std::function<bool(Cells cells)> is_header;
    std::function<bool(Cells cells, char delimiter)> is_data;
  };

  /// Reads `path`. The header is the first line that names one of `key_columns`. Lines above the header, repeated
  /// headers and blank rows are ignored. Throws an InputError if there is no header.
  Table(const std::filesystem::path& path, std::initializer_list<std::string_view> key_columns);

  /// Parses `text`, which is the content of `path`. If no line is a header, every non-blank line is a row.
  Table(const std::filesystem::path& path, std::string text, const Layout& layout);

  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  ~Table() = default;

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] char delimiter() const { return delimiter_; }
  [[nodiscard]] bool has_header() const { return !header_cells_.empty(); }
  [[nodiscard]] const Row& header() const { return header_; }
  [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }

  /// Returns the index of the column whose name equals `name` after `normalize_column_name`. Throws if several match.
  [[nodiscard]] std::optional<size_t> find_column_index(std::string_view name) const;

  /// Like `find_column_index`, but also throws an InputError if no column matches.
  [[nodiscard]] size_t get_column_index(std::string_view name) const;

  /// Returns a cell that holds an identifier, such as a filename or a label. Throws if it has an unclosed opening
  /// quote, which free-text cells may have.
  [[nodiscard]] std::string_view get_identifier(const Row& row, size_t column) const;

  /// Parses a cell as a finite number with a decimal point or comma, or throws an InputError.
  [[nodiscard]] double get_number(const Row& row, size_t column) const;

  /// Parses a cell as a number in [0, kMaxSeconds], or throws an InputError.
  [[nodiscard]] double get_seconds(const Row& row, size_t column) const;

  /// Throws if a mark in these numeric columns may be a thousands separator, as in `1,200` beside `10.5`.
  void validate_decimal_marks(const std::vector<size_t>& columns) const;

  /// Returns "path:line", for error messages.
  [[nodiscard]] std::string format_location(const Row& row) const;

  /// Returns the column's name, or "column N" if it has none, for error messages.
  [[nodiscard]] std::string describe_column(size_t column) const;

 private:
  [[noreturn]] void throw_column_error(std::string_view name) const;
  void parse_rows(size_t start_offset, int first_line);

  std::string path_;
  std::string text_;  // cells point into this; quoted ones are unescaped in place
  char delimiter_ = '\t';
  std::vector<std::string> header_cells_;
  std::vector<std::string_view> cells_;
  std::vector<const char*> unclosed_quotes_;  // sorted addresses of cells with an unclosed opening quote
  Row header_;
  std::vector<Row> rows_;
};

/// Lower-cases `name` and removes ASCII spaces and punctuation: "Begin Time (s)" and R's "Begin.Time..s." both give
/// "begintimes".
std::string normalize_column_name(std::string_view name);

/// Parses a finite number with a decimal point or comma. Returns std::nullopt for any other text.
std::optional<double> parse_number(std::string_view text);

/// Returns `text` as a cell of a tab-separated table, quoted if necessary.
std::string escape_tsv_cell(std::string_view text);

}  // namespace sed
