#pragma once

#include "base/files.h"
#include "synthesis/mixer.h"

namespace sed {

struct ClipCounts {
  int64_t strong = 1000;
  int64_t weak = 0;
  int64_t unlabelled = 0;
  int64_t validation = 200;
};

/// Synthesizes a corpus in DESED's layout. Each clip depends on its subset and index, but not on `counts`. The label
/// tables are written only after all audio has been synced to disk.
void write_corpus(const fs::path& root, const SoundBanks& banks, const MixSettings& settings, const ClipCounts& counts,
                  RngKey key);

/// Returns true if every clip and table that `write_corpus` writes for `counts` exists in `root`.
bool is_corpus_complete(const fs::path& root, const ClipCounts& counts);

}  // namespace sed
