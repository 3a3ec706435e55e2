#pragma once

#include <memory>

#include "base/chunk_source.h"
#include "base/files.h"

namespace sed {

/// An append-only sequence of bytes in bounded memory. What exceeds 1 MiB goes to an unlinked temporary file.
class SpillBuffer {
 public:
  /// The bytes are destined for `output_path`: the temporary file is in its directory, and errors name it.
  explicit SpillBuffer(fs::path output_path = {}) : output_path_(std::move(output_path)) {}

  void append(std::string_view bytes);

  /// Calls `visit` with consecutive chunks of all the bytes.
  void visit_chunks(const ChunkVisitor& visit) const;

  [[nodiscard]] size_t get_size() const { return spilled_byte_count_ + tail_.size(); }

 private:
  void spill_tail();

  fs::path output_path_;
  std::unique_ptr<FileDescriptor> file_;
  size_t spilled_byte_count_ = 0;
  std::string tail_;  // the bytes not yet spilled to `file_`
};

}  // namespace sed
