#pragma once

#include "base/files.h"

namespace sed {

/// Writes the built-in corpus in DESED's layout: synthetic beeps, chirps, buzzes and hisses over white noise.
void write_builtin_corpus(const fs::path& root);
bool has_builtin_corpus(const fs::path& root);

}  // namespace sed
