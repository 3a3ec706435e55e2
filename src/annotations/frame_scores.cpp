#include "annotations/frame_scores.h"

#include <cmath>
#include <set>

#include "base/error.h"
#include "base/table.h"
#include "base/text.h"

namespace sed {

FrameScores read_frame_scores(const std::filesystem::path& path) {
  constexpr double kToleranceSeconds = 1e-6;
  const Table table(path, {"onset"});
  const size_t onset_column = table.get_column_index("onset");
  const size_t offset_column = table.get_column_index("offset");
  FrameScores scores;
  std::vector<size_t> class_columns;
  for (size_t column = 0; column < table.header().cells.size(); ++column) {
    if (column == onset_column || column == offset_column || table.header()[column].empty()) continue;
    class_columns.push_back(column);
    scores.classes.push_back(normalize_nfc(table.header()[column]));
  }
  if (std::set(scores.classes.begin(), scores.classes.end()).size() != class_columns.size()) {
    throw InputError("{}: two columns have the same name", table.format_location(table.header()));
  }
  for (const Table::Row& row : table.rows()) {
    const double onset_seconds = table.get_seconds(row, onset_column);
    const double offset_seconds = table.get_seconds(row, offset_column);
    if (scores.edges_seconds.empty()) scores.edges_seconds.push_back(onset_seconds);
    if (std::abs(onset_seconds - scores.edges_seconds.back()) > kToleranceSeconds ||
        offset_seconds <= scores.edges_seconds.back()) {
      throw InputError(
          "{}: the frame is from {} to {} s, but must start at {} s, where the previous frame ends, and have a "
          "positive duration",
          table.format_location(row), onset_seconds, offset_seconds, scores.edges_seconds.back());
    }
    scores.edges_seconds.push_back(offset_seconds);
    for (const size_t column : class_columns) scores.values.push_back(table.get_number(row, column));
  }
  return scores;
}

std::string format_frame_scores_header(const std::vector<std::string>& classes) {
  std::string header = "onset\toffset";
  for (const std::string& label : classes) header += '\t' + escape_tsv_cell(label);
  return header + '\n';
}

std::string format_frame_scores_rows(const FrameScores& scores) {
  std::string rows;
  auto value = scores.values.begin();
  for (size_t frame = 0; frame < scores.get_frame_count(); ++frame) {
    rows += format_string("{}\t{}", scores.edges_seconds[frame], scores.edges_seconds[frame + 1]);
    for (size_t i = 0; i < scores.classes.size(); ++i) rows += format_string("\t{}", static_cast<float>(*value++));
    rows += '\n';
  }
  return rows;
}

}  // namespace sed
