#include <algorithm>
#include <cmath>

#include "annotations/formats/registry.h"
#include "base/text.h"

// A Praat TextGrid, in the long or the short text format.
namespace sed {
namespace {

/// A TextGrid's data are its free-standing numbers, its strings in double quotes and its flags in angle brackets.
/// Everything else is a comment, which is how the long format differs from the short one.
class TextGridLexer {
 public:
  TextGridLexer(std::string path, std::string_view text) : path_(std::move(path)), remaining_text_(text) {}

  [[nodiscard]] std::string get_location() const { return format_string("{}:{}", path_, line_number_); }

  double read_number() {
    const std::string_view token = read_token("a number");
    if (const std::optional<double> value = parse_number(token)) return *value + 0.0;  // -0 becomes 0
    throw_unexpected("a number", token);
  }

  int64_t read_count() {
    const double count = read_number();
    if (count < 0 || count > 1e9 || count != std::floor(count)) throw_unexpected("a count", format_string("{}", count));
    return static_cast<int64_t>(count);
  }

  std::string read_string() {
    const std::string_view token = read_token("a string");
    if (!token.starts_with('"')) throw_unexpected("a string", token);
    std::string text;
    for (size_t index = 1; index + 1 < token.size(); index += token[index] == '"' ? 2 : 1) text += token[index];
    return text;
  }

  bool read_exists_flag() {
    const std::string_view token = read_token("<exists>");
    if (token != "<exists>" && token != "<absent>") throw_unexpected("<exists>", token);
    return token == "<exists>";
  }

  void expect_end() {
    if (const std::string_view token = read_optional_token(); !token.empty())
      throw_unexpected("the end of the file, after the stated number of items", token);
  }

  [[noreturn]] void throw_unexpected(std::string_view expected, std::string_view found) const {
    throw InputError("{}: expected {}, but found '{:.100}'", get_location(), expected, found);
  }

 private:
  static constexpr std::string_view kWhitespace = " \t\r\n";

  std::string_view consume_prefix(size_t size) {
    const std::string_view prefix = remaining_text_.substr(0, size);
    line_number_ += std::ranges::count(prefix, '\n');
    remaining_text_.remove_prefix(prefix.size());
    return prefix;
  }

  std::string_view read_quoted_token() {
    size_t closing_offset = remaining_text_.find('"', 1);
    while (closing_offset != std::string_view::npos && remaining_text_.substr(closing_offset).starts_with("\"\""))
      closing_offset = remaining_text_.find('"', closing_offset + 2);
    if (closing_offset == std::string_view::npos)
      throw InputError("{}: a quote opens here and never closes", get_location());
    return consume_prefix(closing_offset + 1);
  }

  /// Returns an empty token at the end of the text.
  std::string_view read_optional_token() {
    while (true) {
      consume_prefix(remaining_text_.find_first_not_of(kWhitespace));
      if (remaining_text_.empty()) return {};
      if (remaining_text_.starts_with('"')) return read_quoted_token();
      const std::string_view word =
          consume_prefix(remaining_text_.find_first_of(remaining_text_.starts_with('!') ? "\r\n" : kWhitespace));
      if (std::string_view("<-0123456789").contains(word.front())) return word;
    }
  }

  std::string_view read_token(std::string_view expected) {
    const std::string_view token = read_optional_token();
    if (token.empty()) throw InputError("{}: expected {}, but the file ends", get_location(), expected);
    return token;
  }

  std::string path_;
  std::string_view remaining_text_;
  int64_t line_number_ = 1;
};

void read_tier(TextGridLexer& lexer, Annotation& annotation, LabelBuilder& builder) {
  const std::string tier_class = lexer.read_string();
  if (tier_class != "IntervalTier" && tier_class != "TextTier")
    lexer.throw_unexpected("IntervalTier or TextTier", tier_class);
  lexer.read_string();  // name
  lexer.read_number();  // xmin
  lexer.read_number();  // xmax
  for (int64_t remaining_count = lexer.read_count(); remaining_count > 0; --remaining_count) {
    const double onset = lexer.read_number();
    const double offset = tier_class == "IntervalTier" ? lexer.read_number() : onset;
    const std::string text = lexer.read_string();
    // The intervals cover the whole recording, and those between events are blank.
    if (trim(text).empty()) continue;
    builder.add_event(annotation, {onset, offset, std::string(trim(text))}, [&] { return lexer.get_location(); });
  }
}

bool is_textgrid(const std::filesystem::path& /*path*/, std::string_view text) {
  const std::string_view start = text.substr(0, 100);
  return start.contains("\"ooTextFile") && start.contains("\"TextGrid\"");
}

void read_textgrid(const std::filesystem::path& path, std::string_view text, LabelBuilder& builder) {
  TextGridLexer lexer(path, text);
  Annotation& annotation = builder.add_recording(builder.default_recording());
  lexer.read_string();  // file type
  lexer.read_string();  // object class
  lexer.read_number();  // xmin
  lexer.read_number();  // xmax
  for (int64_t remaining_count = lexer.read_exists_flag() ? lexer.read_count() : 0; remaining_count > 0;
       --remaining_count)
    read_tier(lexer, annotation, builder);
  lexer.expect_end();
}

}  // namespace

TextFormat get_textgrid_format() { return {.extension = ".TextGrid", .matches = is_textgrid, .read = read_textgrid}; }

}  // namespace sed
