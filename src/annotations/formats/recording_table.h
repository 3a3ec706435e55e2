#pragma once

#include <filesystem>
#include <string>

#include "annotations/formats/label_builder.h"

namespace sed {

/// Reads a table without times: filenames, and for LabelKind::kWeak their tags.
void read_recording_table(const std::filesystem::path& path, std::string text, LabelKind kind, LabelBuilder& builder);

}  // namespace sed
