#pragma once

#include <c10/util/Half.h>

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "annotations/labels.h"
#include "base/chunk_source.h"
#include "base/files.h"
#include "config/settings.h"

namespace sed {

/// One audio file's annotation and preprocessing result.
struct Recording : Annotation {
  double duration_seconds = 0;
  int64_t clip_count = 0;   // 0 if the file was skipped
  uint64_t audio_hash = 0;  // of the decoded samples, independent of the file name
  std::string skip_reason;  // empty unless the file was skipped
  std::string warning;      // a defect of a file that was still used

  bool operator==(const Recording&) const = default;
};

/// The metadata of a shard: everything except its features.
struct ShardIndex {
  std::vector<Recording> recordings;  // in the storage order of their clips
  std::vector<double> band_sums;      // decibels summed over all frames, for input normalisation
  std::vector<double> band_square_sums;
};

/// `features` is [clips, frames, bands], in decibels.
void write_shard(const fs::path& path, const ShardIndex& index, std::span<const c10::Half> features,
                 const FeatureSettings& settings);

/// Writes a shard in constant memory. `features` yields the bytes of all the clips in `index`, and is read twice.
void write_shard(const fs::path& path, const ShardIndex& index, const ChunkSource& features,
                 const FeatureSettings& settings);

/// Reads the whole file, and throws CorruptFileError if its header is invalid or its checksum does not match.
void verify_shard(const fs::path& path);

/// An immutable HDF5 file, which must have passed `verify_shard`. The features are memory-mapped, so all ranks on a
/// host share one copy.
class Shard {
 public:
  explicit Shard(const fs::path& path);

  [[nodiscard]] const ShardIndex& index() const { return index_; }
  [[nodiscard]] std::span<const c10::Half> features() const { return features_; }

 private:
  std::unique_ptr<MappedFile> mapping_;
  ShardIndex index_;
  std::span<const c10::Half> features_;
};

}  // namespace sed
