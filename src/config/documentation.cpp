#include "config/documentation.h"

#include <ranges>

#include "base/error.h"
#include "config/schema.h"

namespace sed {
namespace {

constexpr std::string_view kBeginMarker = "<!-- BEGIN KEYS: generated from src/config/settings.h -->\n";
constexpr std::string_view kEndMarker = "<!-- END KEYS -->";

std::string format_default(const KeyDescription& description) {
  std::string text = description.default_value.dump();
  if (text.ends_with(".0")) text.resize(text.size() - 2);
  return text;
}

/// Replaces each Markdown link "[text](target)" with its text, and removes the backticks.
std::string strip_markdown(std::string text) {
  for (size_t text_end = text.find("]("); text_end != std::string::npos; text_end = text.find("](")) {
    text.erase(text_end, text.find(')', text_end) - text_end + 1);
    text.erase(text.rfind('[', text_end), 1);
  }
  std::erase(text, '`');
  return text;
}

/// Appends `paragraph` to `line`, starting at a fixed column and wrapping at spaces.
std::string format_help_entry(std::string line, std::string_view paragraph) {
  constexpr size_t kIndentWidth = 36;
  constexpr size_t kLineWidth = 120;
  std::string text;
  if (line.size() < kIndentWidth) line.resize(kIndentWidth, ' ');
  for (const auto word : std::views::split(paragraph, ' ')) {
    if (line.size() + 1 + word.size() > kLineWidth) {
      text += line + '\n';
      line.assign(kIndentWidth, ' ');
    }
    line += ' ';
    line += std::string_view(word);
  }
  return text + line + '\n';
}

std::string format_key_tables() {
  std::string text;
  std::string previous_heading;
  for (const KeyDescription& description : describe_keys()) {
    const size_t dot_index = description.key.find('.');
    const std::string heading =
        dot_index == std::string::npos ? "Top level" : format_string("`[{}]`", description.key.substr(0, dot_index));
    if (heading != previous_heading)
      text += format_string("\n### {}\n\n| Key | Default | Values | Meaning |\n|---|---|---|---|\n", heading);
    previous_heading = heading;
    text += format_string("| `{}` | `{}` | {} | {} |\n", description.key, format_default(description),
                          description.valid_values, description.help);
  }
  return text + '\n';
}

}  // namespace

std::string format_keys_help() {
  std::string text = "KEYS for --set and --config, with the defaults that a configuration overrides:\n";
  for (const KeyDescription& description : describe_keys()) {
    std::string paragraph = strip_markdown(std::string(description.help));
    if (!description.valid_values.empty()) paragraph += format_string(" ({})", description.valid_values);
    text += format_help_entry(format_string("  {}={}", description.key, format_default(description)), paragraph);
  }
  return text;
}

std::string regenerate_key_tables(std::string_view page) {
  const size_t begin_offset = page.find(kBeginMarker);
  const size_t end_offset = page.find(kEndMarker, begin_offset);
  if (end_offset == std::string_view::npos)
    throw InputError("the settings page must have these two lines, in this order:\n{}{}", kBeginMarker, kEndMarker);
  return format_string("{}{}{}", page.substr(0, begin_offset + kBeginMarker.size()), format_key_tables(),
                       page.substr(end_offset));
}

}  // namespace sed
