#pragma once

#include <algorithm>
#include <cstdio>
#include <exception>
#include <memory>
#include <utility>

#include "base/retrying_file.h"

namespace sed {

/// A seekable range of a file. Decoding libraries read only through this class, so they open no file themselves, and an
/// I/O error is never mistaken for malformed audio.
class ByteStream {
 public:
  explicit ByteStream(const fs::path& path) : file_(std::make_shared<RetryingFile>(path)), size_(file_->get_size()) {}

  [[nodiscard]] const fs::path& get_path() const { return file_->get_path(); }
  [[nodiscard]] size_t get_size() const { return size_; }

  /// Returns a stream of up to `max_bytes` bytes at `offset`, positioned at its start.
  [[nodiscard]] ByteStream slice(size_t offset, size_t max_bytes = SIZE_MAX) const {
    ByteStream stream = *this;
    stream.file_offset_ += std::min(offset, size_);
    stream.size_ = count_available(offset, max_bytes);
    stream.position_ = 0;
    return stream;
  }

  /// Returns up to `max_bytes` bytes at `offset`, without moving the position.
  [[nodiscard]] std::string read_range(size_t offset, size_t max_bytes) const {
    std::string bytes(count_available(offset, max_bytes), '\0');
    bytes.resize(file_->read_into(file_offset_ + offset, bytes));
    return bytes;
  }

  /// Reads for a C library's callback, and returns the byte count. After an error, returns 0: see `rethrow_error`.
  size_t read(void* buffer, size_t max_bytes) noexcept {
    if (error_) return 0;
    try {
      const std::span output(static_cast<char*>(buffer), count_available(position_, max_bytes));
      const size_t byte_count = file_->read_into(file_offset_ + position_, output);
      position_ += byte_count;
      return byte_count;
    } catch (...) {
      error_ = std::current_exception();
      return 0;
    }
  }

  /// Has the semantics of `lseek`: returns the new position, or -1.
  int64_t seek(int64_t offset, int whence) noexcept {
    const size_t origin = whence == SEEK_END ? size_ : position_;
    const auto position = static_cast<int64_t>((whence == SEEK_SET ? 0 : origin) + static_cast<size_t>(offset));
    if (position < 0) return -1;
    position_ = position;
    return position;
  }

  /// Throws any exception that `read` caught. Call it after each library call that may have read.
  void rethrow_error() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  [[nodiscard]] size_t count_available(size_t offset, size_t max_bytes) const {
    return std::min(max_bytes, size_ - std::min(offset, size_));
  }

  std::shared_ptr<RetryingFile> file_;
  size_t file_offset_ = 0;
  size_t size_;
  size_t position_ = 0;
  std::exception_ptr error_;
};

}  // namespace sed
