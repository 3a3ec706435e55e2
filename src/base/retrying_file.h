#pragma once

#include <memory>
#include <tuple>

#include "base/files.h"

namespace sed {

/// A regular file that stays open across reads. After a transient I/O error, a read reopens it and is retried.
class RetryingFile {
 public:
  /// Throws an InputError if `path` is missing or is not readable.
  explicit RetryingFile(fs::path path);

  [[nodiscard]] const fs::path& get_path() const { return path_; }

  /// Returns the size in bytes at the time the file was first opened.
  [[nodiscard]] size_t get_size() const { return std::get<0>(version_); }

  /// Fills `buffer` with the bytes at `offset` and returns their count. Throws a DiskError if errors persist, or if the
  /// reopened file has been modified.
  size_t read_into(size_t offset, std::span<char> buffer);

 private:
  using Version = std::tuple<size_t, fs::file_time_type>;  // the size and the modification time

  Version open_file();
  void reopen_file();

  fs::path path_;
  std::unique_ptr<InputFile> file_;
  Version version_;
};

}  // namespace sed
