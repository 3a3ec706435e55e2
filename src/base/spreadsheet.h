#pragma once

#include <string>
#include <string_view>

#include "base/table.h"

namespace sed {

/// Returns a TSV cell that a spreadsheet shows as text: `text`, after `prefix` if it would be parsed as a formula.
/// For a path, the prefix "./" keeps it valid. Not for label tables, whose names must be read back unchanged.
inline std::string format_spreadsheet_cell(std::string_view text, std::string_view prefix = "'") {
  const bool is_formula = text.find_first_of("=+-@\t\r") == 0;
  return escape_tsv_cell(std::string(is_formula ? prefix : "").append(text));
}

}  // namespace sed
