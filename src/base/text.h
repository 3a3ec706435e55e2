#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sed {

/// Returns `text` without leading and trailing spaces, tabs and no-break spaces.
std::string_view trim(std::string_view text);

bool is_utf8(std::string_view text);

/// Lower-cases ASCII letters only.
std::string to_lower(std::string_view text);

/// Returns `text` in Unicode Normalization Form C. macOS stores file names decomposed.
/// Invalid UTF-8 is returned unchanged.
std::string normalize_nfc(std::string_view text);

/// Returns a comparison key that ignores case (in any script), character width, the difference between a space and an
/// underscore, and a trailing full stop.
std::string fold_case(std::string_view text);

std::string replace_spaces_with_underscores(std::string_view text);

/// Replaces each control character except newline and tab with '?', so that user input cannot control the terminal.
std::string replace_control_characters(std::string_view text);

/// Truncates `text` to `max_length` code points. If it is truncated, the last one is an ellipsis.
std::string truncate_text(std::string_view text, size_t max_length);

/// Joins the first ten of `parts` with commas, followed by "and N more" if there are others.
std::string join_truncated(const std::vector<std::string>& parts);

std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// Returns the candidate with the smallest edit distance to `word`.
std::string find_closest_match(std::string_view word, const std::vector<std::string>& candidates);

/// Formats a duration as "45 s", "12 min" or "3.5 h".
std::string format_duration(double seconds);

}  // namespace sed
