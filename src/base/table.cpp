#include "base/table.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace sed {
namespace {

constexpr int kMaxTitleLineCount = 100;
constexpr size_t kMaxHeaderBytes = size_t{1} << 20;
constexpr std::string_view kLineBreaks = "\r\n";

/// Sentinel for an unquoted NA during parsing, identified by its address.
constexpr std::string_view kMissingCell = "NA";

bool is_digit_string(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

/// Whether multi-line text between two quote marks holds table rows, so that the marks are unrelated to each other.
/// The evidence is two numeric cells, or a line that starts with a filename.
bool contains_rows(std::string_view text, char delimiter) {
  int number_count = 0;
  bool starts_line = false;
  const std::string separators = {delimiter, '\r', '\n'};
  for (size_t cell_start = 0; cell_start <= text.size();) {
    const size_t cell_end = std::min(text.find_first_of(separators, cell_start), text.size());
    const std::string_view cell = trim(text.substr(cell_start, cell_end - cell_start));
    const bool ends_line = cell_end == text.size() || text[cell_end] != delimiter;
    const size_t extension_size = cell.size() - std::min(cell.rfind('.'), cell.size());
    if (parse_number(cell) && ++number_count == 2) return true;
    if (starts_line && !ends_line && (extension_size == 4 || extension_size == 5)) return true;
    starts_line = ends_line;
    cell_start = cell_end + 1;
  }
  return false;
}

/// Parses rows of cells, quoted as in RFC 4180, from [position, end), and unescapes them in place.
/// A quote mark that does not enclose a whole cell is a literal character.
struct RowParser {
  char* position;
  char* end;
  int line = 1;
  char delimiter = '\t';
  size_t column_count = 0;  // of the header; 0 if unknown
  std::vector<const char*> unclosed_quotes;

  bool skip_if(char character) {
    const bool is_match = position != end && *position == character;
    if (is_match) ++position;
    return is_match;
  }

  std::string_view read_until(char terminator) {
    const char* cell_start = position;
    while (position != end && *position != terminator && *position != '\n' && *position != '\r') ++position;
    return {cell_start, position};
  }

  void skip_line_ending() {
    skip_if('\r');
    skip_if('\n');
    ++line;
  }

  /// Returns the offset from the opening quote at `position` to the quote that closes the cell, if there is one.
  [[nodiscard]] std::optional<size_t> find_closing_quote(const char* row_start) const {
    const std::string_view remaining(position, end);
    size_t closing_quote = remaining.find('"', 1);
    while (closing_quote != std::string_view::npos && remaining.substr(closing_quote).starts_with("\"\""))
      closing_quote = remaining.find('"', closing_quote + 2);
    if (closing_quote == std::string_view::npos) return std::nullopt;
    const size_t after_quote =
        delimiter == ' ' ? closing_quote + 1 : remaining.find_first_not_of(' ', closing_quote + 1);
    if (after_quote < remaining.size() && remaining[after_quote] != delimiter &&
        !kLineBreaks.contains(remaining[after_quote]))
      return std::nullopt;

    const std::string_view content = remaining.substr(1, closing_quote - 1);
    if (content.find_first_of(kLineBreaks) != std::string_view::npos)
      return contains_rows(content, delimiter) ? std::nullopt : std::optional(closing_quote);
    if (delimiter == '\t' && content.contains('\t')) {
      // If the line needs every tab to fill the columns, the marks are in different cells.
      const std::string_view row(row_start,
                                 position + std::min(remaining.find_first_of(kLineBreaks), remaining.size()));
      if (std::cmp_equal(std::ranges::count(row, '\t') + 1, column_count)) return std::nullopt;
    }
    return closing_quote;
  }

  std::string_view read_quoted_cell(size_t closing_offset) {
    const char* closing_quote = position + closing_offset;
    const char* cell_start = ++position;
    char* output_position = position;
    while (position != closing_quote) {
      if (*position == '\n') ++line;
      if (*position == '"') ++position;
      *output_position++ = *position++;
    }
    read_until(delimiter);
    return trim({cell_start, output_position});
  }

  std::string_view read_cell(const char* row_start) {
    while (skip_if(' ')) {
    }
    const bool starts_with_quote = position != end && *position == '"';
    if (const auto closing_quote = starts_with_quote ? find_closing_quote(row_start) : std::nullopt)
      return read_quoted_cell(*closing_quote);
    const std::string_view cell = trim(read_until(delimiter));
    if (starts_with_quote && std::ranges::count(cell, '"') == 1) unclosed_quotes.push_back(cell.data());
    return cell == kMissingCell ? kMissingCell : cell;
  }

  void read_row(std::vector<std::string_view>& cells) {
    const char* row_start = position;
    do {
      cells.push_back(read_cell(row_start));
    } while (skip_if(delimiter));
    skip_line_ending();
  }
};

struct LineMatch {
  std::vector<std::string> cells;
  char delimiter;
  int line;
  size_t end_offset;  // offset of the start of the next line
};

/// Finds the first line, up to `max_line`, that satisfies `predicate` when split by one of `delimiters`.
std::optional<LineMatch> find_line(std::string& text, int max_line, std::string_view delimiters,
                                   const std::function<bool(Table::Cells, char)>& predicate) {
  RowParser parser{.position = text.data(), .end = text.data() + text.size()};
  while (parser.position != parser.end && parser.line <= max_line) {
    const std::string_view line = parser.read_until('\n');
    parser.skip_line_ending();
    if (line.size() > kMaxHeaderBytes) break;
    for (const char delimiter : delimiters) {
      std::string line_copy(line);
      std::vector<std::string_view> cells;
      RowParser{.position = line_copy.data(), .end = line_copy.data() + line_copy.size(), .delimiter = delimiter}
          .read_row(cells);
      const auto last_non_empty = std::ranges::find_last_if_not(cells, &std::string_view::empty);
      if (last_non_empty.empty() ||
          !predicate(Table::Cells(cells.begin(), std::next(last_non_empty.begin())), delimiter))
        continue;
      return LineMatch{
          {cells.begin(), cells.end()}, delimiter, parser.line - 1, static_cast<size_t>(parser.position - text.data())};
    }
  }
  return std::nullopt;
}

/// Whether `cell` could be an integer with `mark` as its thousands separator, such as `1,200`.
bool has_thousands_form(std::string_view cell, char mark) {
  const size_t index = cell.find(mark);
  return index >= 1 && index <= 3 && cell.size() == index + 4 && cell[0] != '0' &&
         is_digit_string(cell.substr(0, index)) && is_digit_string(cell.substr(index + 1));
}

/// R's `write.table` starts each row with its number, and gives that column no cell in the header.
bool has_row_names(const std::vector<Table::Row>& rows, size_t column_count) {
  const auto is_numbered = [&](const Table::Row& row) {
    return row.cells.size() == column_count + 1 && is_digit_string(row[0]);
  };
  return std::ranges::all_of(rows, is_numbered) &&
         std::ranges::any_of(rows, [](const Table::Row& row) { return !row.cells.back().empty(); });
}

Table::Layout make_keyed_layout(std::initializer_list<std::string_view> key_columns) {
  const auto is_key = [key_columns](std::string_view cell) {
    return std::ranges::contains(key_columns, normalize_column_name(cell), normalize_column_name);
  };
  return {[is_key](Table::Cells cells) { return std::ranges::any_of(cells, is_key); }, nullptr};
}

}  // namespace

Table::Table(const fs::path& path, std::initializer_list<std::string_view> key_columns)
    : Table(path, read_text_file(path, kMaxBytes), make_keyed_layout(key_columns)) {
  if (!has_header()) {
    throw InputError("{}: found no header with a '{}' column. Name the columns in the first line, separated by tabs",
                     path_, *key_columns.begin());
  }
}

Table::Table(const fs::path& path, std::string text, const Layout& layout) : path_(path), text_(std::move(text)) {
  constexpr std::string_view kDelimiters = "\t;, ";
  const auto is_header = [&](Cells cells, char) { return layout.is_header(cells); };
  std::optional<LineMatch> header_match = find_line(text_, kMaxTitleLineCount, "\t;,", is_header);
  // R's default delimiter is a space, with every name in quotes. Any other line of words is a title.
  if (!header_match && text_.starts_with('"')) header_match = find_line(text_, 1, " ", is_header);
  const std::string_view delimiters = header_match ? std::string_view(&header_match->delimiter, 1) : kDelimiters;
  const auto data_match =
      layout.is_data ? find_line(text_, header_match ? header_match->line - 1 : INT32_MAX, delimiters, layout.is_data)
                     : std::nullopt;
  if (!header_match) {
    if (data_match) delimiter_ = data_match->delimiter;
    header_.line = 1;
    parse_rows(0, 1);
    return;
  }
  if (data_match && header_match->cells.size() > 2 && data_match->cells.size() == header_match->cells.size()) {
    throw InputError("{}:{}: this row is above the header, which is at line {}. Move the header to the top", path_,
                     data_match->line, header_match->line);
  }
  delimiter_ = header_match->delimiter;
  header_cells_ = header_match->cells;
  header_.line = header_match->line;
  parse_rows(header_match->end_offset, header_match->line + 1);
}

void Table::parse_rows(size_t start_offset, int first_line) {
  const size_t column_count = header_cells_.size();
  RowParser parser{text_.data() + start_offset, text_.data() + text_.size(), first_line, delimiter_, column_count};
  cells_.assign_range(header_cells_);
  std::vector<size_t> row_ends = {cells_.size()};
  while (parser.position != parser.end) {
    const int line = parser.line;
    parser.read_row(cells_);
    const Cells cells = Cells(cells_).subspan(row_ends.back());
    if (std::ranges::all_of(cells, &std::string_view::empty) || std::ranges::equal(cells, header_cells_)) {
      cells_.resize(row_ends.back());
      continue;
    }
    rows_.push_back({.line = line});
    row_ends.push_back(cells_.size());
  }
  unclosed_quotes_ = std::move(parser.unclosed_quotes);
  header_.cells = Cells(cells_).first(column_count);
  for (size_t i = 0; i < rows_.size(); ++i) rows_[i].cells = Cells(cells_).first(row_ends[i + 1]).subspan(row_ends[i]);

  // With commas, one cell too many is more likely an unquoted decimal comma than a row name.
  const bool skips_row_names = has_header() && delimiter_ != ',' && has_row_names(rows_, column_count);
  std::ranges::replace_if(
      cells_, [](std::string_view cell) { return cell.data() == kMissingCell.data(); }, std::string_view());
  for (Row& row : rows_) {
    if (skips_row_names) row.cells = row.cells.subspan(1);
    while (!row.cells.empty() && row.cells.back().empty()) row.cells = row.cells.first(row.cells.size() - 1);
    if (has_header() && row.cells.size() > column_count) {
      throw InputError("{}: found {} cells under {} columns. Quote any cell that contains the delimiter",
                       format_location(row), row.cells.size(), column_count);
    }
  }
  std::erase_if(rows_, [](const Row& row) { return row.cells.empty(); });
}

std::optional<size_t> Table::find_column_index(std::string_view name) const {
  const std::string normalized = normalize_column_name(name);
  std::optional<size_t> column_index;
  for (size_t index = 0; index < header_cells_.size(); ++index) {
    if (normalize_column_name(header_cells_[index]) != normalized) continue;
    if (column_index) throw_column_error(name);
    column_index = index;
  }
  return column_index;
}

size_t Table::get_column_index(std::string_view name) const {
  const std::optional<size_t> column_index = find_column_index(name);
  if (!column_index) throw_column_error(name);
  return *column_index;
}

void Table::throw_column_error(std::string_view name) const {
  throw InputError("{}: expected one '{}' column, but the columns are: {:.300}", format_location(header_), name,
                   join(header_cells_, ", "));
}

std::string_view Table::get_identifier(const Row& row, size_t column) const {
  if (row[column].starts_with('"') && std::ranges::binary_search(unclosed_quotes_, row[column].data()))
    throw InputError("{}: a quote opens in {} and never closes", format_location(row), describe_column(column));
  return row[column];
}

double Table::get_number(const Row& row, size_t column) const {
  if (const std::optional<double> value = parse_number(row[column])) return *value;
  throw InputError("{}: {} is '{:.100}', but must be a number", format_location(row), describe_column(column),
                   row[column]);
}

double Table::get_seconds(const Row& row, size_t column) const {
  const std::optional<double> value = parse_number(row[column]);
  if (value && *value >= 0 && *value <= kMaxSeconds) return *value + 0.0;  // -0 becomes 0
  throw InputError("{}: {} is '{:.100}', but must be a number of seconds, from 0 to {:.0f}", format_location(row),
                   describe_column(column), row[column], kMaxSeconds);
}

void Table::validate_decimal_marks(const std::vector<size_t>& columns) const {
  struct Cell {
    const Row* row;
    std::string_view text;
  };
  const auto find_cell = [&](const auto& predicate) -> std::optional<Cell> {
    for (const Row& row : rows_) {
      for (const size_t column : columns) {
        if (predicate(row[column]) && parse_number(row[column])) return Cell{&row, row[column]};
      }
    }
    return std::nullopt;
  };
  for (const char mark : {',', '.'}) {
    const char other_mark = mark == ',' ? '.' : ',';
    const auto is_grouped = [&](std::string_view cell) { return has_thousands_form(cell, mark); };
    const auto is_decimal = [&](std::string_view cell) { return cell.contains(mark) && !is_grouped(cell); };
    const std::optional<Cell> grouped = find_cell(is_grouped);
    if (!grouped) continue;
    std::optional<Cell> conflict = find_cell([&](std::string_view cell) { return cell.contains(other_mark); });
    // `950` beside `1,200` is how a spreadsheet groups integers, unless another cell proves the mark to be decimal.
    if (!conflict && (mark == ',') != (delimiter_ == ';') && !find_cell(is_decimal))
      conflict = find_cell([](std::string_view cell) { return cell.size() == 3 && is_digit_string(cell); });
    if (!conflict) continue;
    throw InputError(
        "{}: '{}' is ambiguous beside '{}' at line {}: '{}' may be a decimal mark or a thousands separator. Use one "
        "decimal mark and no thousands separators",
        format_location(*grouped->row), grouped->text, conflict->text, conflict->row->line, mark);
  }
}

std::string Table::format_location(const Row& row) const { return format_string("{}:{}", path_, row.line); }

std::string Table::describe_column(size_t column) const {
  return header_[column].empty() ? format_string("column {}", column + 1) : std::string(header_[column]);
}

std::string normalize_column_name(std::string_view name) {
  std::string normalized = to_lower(normalize_nfc(name));
  std::erase_if(normalized, [](unsigned char character) {
    return character < 0x80 && (character < 'a' || character > 'z') && (character < '0' || character > '9');
  });
  return normalized;
}

std::optional<double> parse_number(std::string_view text) {
  double value = 0;
  const auto [parse_end, error] = std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), value);
  if (error != std::errc() || !std::isfinite(value)) return std::nullopt;
  if (parse_end == std::to_address(text.end())) return value;
  if (*parse_end != ',') return std::nullopt;
  std::string with_decimal_point(text);
  std::ranges::replace(with_decimal_point, ',', '.');
  return parse_number(with_decimal_point);
}

std::string escape_tsv_cell(std::string_view text) {
  if (text.find_first_of("\t\r\n\"") == std::string_view::npos && text != kMissingCell) return std::string(text);
  std::string quoted = "\"";
  for (const char character : text) quoted.append(character == '"' ? 2 : 1, character);
  return quoted + '"';
}

}  // namespace sed
