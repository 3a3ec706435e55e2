#include "base/text.h"

#include <utf8.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <utility>

#include "base/format.h"

namespace sed {
namespace {

std::string apply_unicode_mapping(std::string_view text, int options) {
  utf8proc_uint8_t* bytes = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &bytes,
                                 static_cast<utf8proc_option_t>(options | UTF8PROC_STABLE));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(bytes, std::free);
  return size < 0 ? std::string(text) : std::string(reinterpret_cast<const char*>(bytes), size);
}

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char character) { return character < 0x80; });
}

size_t compute_edit_distance(std::string_view source, std::string_view target) {
  std::vector<size_t> row(target.size() + 1);
  std::ranges::iota(row, 0);
  for (const char character : source) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t substitution_cost = diagonal + (character == target[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, substitution_cost}));
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  const auto is_visible_ascii = [](char character) { return character > ' ' && character < 0x7f; };
  if (!text.empty() && is_visible_ascii(text.front()) && is_visible_ascii(text.back())) return text;
  for (size_t previous_size = 0; previous_size != text.size();) {
    previous_size = text.size();
    for (const std::string_view space : {" ", "\t", "\u00a0"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

bool is_utf8(std::string_view text) { return utf8::is_valid(text); }

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& character : lower) {
    if (character >= 'A' && character <= 'Z') character = static_cast<char>(character - 'A' + 'a');
  }
  return lower;
}

std::string normalize_nfc(std::string_view text) {
  return is_ascii(text) ? std::string(text) : apply_unicode_mapping(text, UTF8PROC_COMPOSE);
}

std::string fold_case(std::string_view text) {
  if (text.ends_with('.')) text.remove_suffix(1);
  return replace_spaces_with_underscores(
      apply_unicode_mapping(text, UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD));
}

std::string replace_spaces_with_underscores(std::string_view text) {
  std::string result(text);
  std::ranges::replace(result, ' ', '_');
  return result;
}

std::string replace_control_characters(std::string_view text) {
  std::string sanitized(text);
  std::ranges::replace_if(
      sanitized,
      [](unsigned char character) {
        return (character < ' ' && character != '\n' && character != '\t') || character == 0x7f;
      },
      '?');
  return sanitized;
}

std::string truncate_text(std::string_view text, size_t max_length) {
  std::string valid_text = utf8::replace_invalid(text);
  if (std::cmp_less_equal(utf8::distance(valid_text.begin(), valid_text.end()), max_length)) return valid_text;
  auto end = valid_text.begin();
  utf8::advance(end, std::max<size_t>(max_length, 1) - 1, valid_text.end());
  return std::string(valid_text.begin(), end) + "…";
}

std::string join_truncated(const std::vector<std::string>& parts) {
  constexpr int64_t kMaxListedCount = 10;
  if (std::ssize(parts) <= kMaxListedCount) return join(parts, ", ");
  return format_string("{} and {} more", join({parts.begin(), parts.begin() + kMaxListedCount}, ", "),
                       parts.size() - kMaxListedCount);
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string joined;
  for (const std::string& part : parts) joined.append(&part == parts.data() ? "" : separator).append(part);
  return joined;
}

std::string find_closest_match(std::string_view word, const std::vector<std::string>& candidates) {
  return std::ranges::min(candidates, {},
                          [&](const std::string& candidate) { return compute_edit_distance(word, candidate); });
}

std::string format_duration(double seconds) {
  if (seconds < 100) return format_string("{:.0f} s", seconds);
  if (seconds < 6000) return format_string("{:.0f} min", seconds / 60);
  return format_string("{:.1f} h", seconds / 3600);
}

}  // namespace sed
