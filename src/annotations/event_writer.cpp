#include "annotations/event_writer.h"

#include <algorithm>
#include <array>

#include "base/format.h"
#include "base/json.h"
#include "base/table.h"

namespace sed {
namespace {

struct FileTemplate {
  std::string_view suffix, header, footer;
};

const FileTemplate& get_file_template(EventFormat format) {
  static constexpr std::array<FileTemplate, 4> kFileTemplates = {{
      {".tsv", "filename\tonset\toffset\tevent_label\n", ""},
      {".txt", "", ""},
      {".Table.1.selections.txt",
       "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tAnnotation\n", ""},
      {".json", "[\n", "]\n"},
  }};
  return kFileTemplates.at(static_cast<size_t>(format));
}

/// Replaces tabs and line breaks with spaces, because Audacity's format has no quoting.
std::string replace_delimiters(std::string text) {
  std::ranges::replace_if(
      text, [](char character) { return character == '\t' || character == '\n' || character == '\r'; }, ' ');
  return text;
}

}  // namespace

std::string_view get_file_suffix(EventFormat format) { return get_file_template(format).suffix; }

std::string EventWriter::format_header() const { return std::string(get_file_template(format_).header); }

std::string EventWriter::format_footer() const { return std::string(get_file_template(format_).footer); }

std::string EventWriter::format_rows(const std::string& recording_name, const Events& events) {
  std::string text;
  for (const Event& event : events) {
    ++row_count_;
    text += format_row(recording_name, event) + '\n';
  }
  return text;
}

std::string EventWriter::format_row(const std::string& recording_name, const Event& event) const {
  const auto& [onset, offset, label] = event;
  switch (format_) {
    case EventFormat::kAudacity:
      return format_string("{:.6f}\t{:.6f}\t{}", onset, offset, replace_delimiters(label));
    case EventFormat::kRaven:
      return format_string("{}\tSpectrogram 1\t1\t{:.3f}\t{:.3f}\t0\t{}\t{}", row_count_, onset, offset,
                           max_frequency_hertz_, escape_tsv_cell(label));
    case EventFormat::kJson:  // with leading commas, a line can be written before the next event is known
      return (row_count_ == 1 ? " " : ",") +
             Json{{"filename", recording_name}, {"onset", onset}, {"offset", offset}, {"event_label", label}}.dump(
                 -1, ' ', false, Json::error_handler_t::replace);
    default:
      return format_string("{}\t{:.3f}\t{:.3f}\t{}", escape_tsv_cell(recording_name), onset, offset,
                           escape_tsv_cell(label));
  }
}

}  // namespace sed
