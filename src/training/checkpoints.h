#pragma once

#include <filesystem>
#include <optional>

#include "serialization/safetensors.h"

namespace sed {

/// The latest and the previous checkpoint in a directory.
class CheckpointManager {
 public:
  explicit CheckpointManager(const std::filesystem::path& directory);

  /// Returns the latest valid checkpoint, or nullopt if none exists. Throws InputError if all are corrupt.
  /// `log_warnings` reports a fallback to the previous checkpoint; set it on one rank only.
  std::optional<TensorFile> load(bool log_warnings);

  [[nodiscard]] bool has_checkpoint() const;

  /// Keeps the last valid checkpoint as the previous one, so that a crash during the write leaves a valid checkpoint.
  void save(TensorFile file);

 private:
  std::filesystem::path latest_path_;
  std::filesystem::path previous_path_;
  bool is_latest_valid_ = false;
};

}  // namespace sed
