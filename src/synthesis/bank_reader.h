#pragma once

#include "base/files.h"
#include "synthesis/mixer.h"

namespace sed {

struct BankDirectories {
  fs::path foreground;  // has a subdirectory for each class
  fs::path background;
};

struct LoadedBanks {
  SoundBanks banks;
  std::string sources_table;  // TSV: each file's path, class, and split or skip reason
  uint64_t digest = 0;        // hash of the used files' names and samples
};

/// Loads the recordings at `sample_rate`, and assigns `validation_fraction` of the sources of each class, and of the
/// backgrounds, to validation. A source is a group of files with the same origin. If `validation_fraction` is 0, the
/// validation bank is empty.
LoadedBanks load_banks(const BankDirectories& directories, int64_t sample_rate, double validation_fraction, RngKey key);

}  // namespace sed
