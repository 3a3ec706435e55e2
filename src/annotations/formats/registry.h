#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "annotations/formats/label_builder.h"
#include "base/table.h"

// The registry has one line for each format of strong labels. The line names a function, defined in the format's source
// file, that returns its description. The first format that matches reads the file, and text formats are tried first.
// clang-format off
#define SED_FOR_EACH_TEXT_FORMAT(ENTRY) \
  ENTRY(get_textgrid_format)            \
  ENTRY(get_label_studio_format)

#define SED_FOR_EACH_TABLE_FORMAT(ENTRY) \
  ENTRY(get_headerless_table_format)     \
  ENTRY(get_raven_table_format)          \
  ENTRY(get_few_shot_table_format)       \
  ENTRY(get_event_table_format)
// clang-format on

namespace sed {

/// A label format with its own parser. `text` is the content of the file at `path`.
struct TextFormat {
  std::string_view extension;  // with the dot; selects the files to read in a directory, ignoring case
  bool (*matches)(const std::filesystem::path& path, std::string_view text);
  void (*read)(const std::filesystem::path& path, std::string_view text, LabelBuilder& builder);
};

/// A label format that is a delimited table.
struct TableFormat {
  bool (*matches)(const Table& table);
  void (*read)(const Table& table, LabelBuilder& builder);
};

#define SED_DECLARE_TEXT_FORMAT(function) TextFormat function();
#define SED_DECLARE_TABLE_FORMAT(function) TableFormat function();
SED_FOR_EACH_TEXT_FORMAT(SED_DECLARE_TEXT_FORMAT)
SED_FOR_EACH_TABLE_FORMAT(SED_DECLARE_TABLE_FORMAT)
#undef SED_DECLARE_TEXT_FORMAT
#undef SED_DECLARE_TABLE_FORMAT

/// Detects the format of `text`, which is the content of the file at `path`, and reads it into `builder`.
void read_strong_labels(const std::filesystem::path& path, std::string text, LabelBuilder& builder);

/// Returns the filename extensions of all formats, each with its dot and its customary letter case.
std::vector<std::string> list_label_extensions();

}  // namespace sed
