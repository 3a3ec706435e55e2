#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sed {

namespace fs = std::filesystem;

/// Owns a file descriptor. A negative value, which `open` returns on failure, is stored but never closed.
class FileDescriptor {
 public:
  explicit FileDescriptor(int descriptor) : descriptor_(descriptor) {}
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;
  ~FileDescriptor();

  [[nodiscard]] int get() const { return descriptor_; }

 private:
  int descriptor_;
};

/// A regular file, open for reading. Use it inside `retry_io`, which handles the transient errors that it throws.
class InputFile {
 public:
  /// Throws an InputError if `path` is missing, is not readable, or is larger than `max_bytes`.
  explicit InputFile(fs::path path, size_t max_bytes = SIZE_MAX);

  [[nodiscard]] int get_descriptor() const { return descriptor_.get(); }

  /// Returns the size in bytes at the time the file was opened.
  [[nodiscard]] size_t get_size() const { return size_; }

  /// Fills `buffer` with the bytes at `offset`. Returns their count, which is smaller only at the end of the file.
  [[nodiscard]] size_t read_into(size_t offset, std::span<char> buffer) const;

  /// Returns up to `max_bytes` bytes at `offset`.
  [[nodiscard]] std::string read_range(size_t offset, size_t max_bytes) const;

 private:
  fs::path path_;
  FileDescriptor descriptor_;
  size_t size_ = 0;
};

/// A whole file in read-only memory. The processes of one host share its pages.
/// An I/O error on a page raises SIGBUS and cannot be retried, so prefer `read_file` unless the pages must be shared.
class MappedFile {
 public:
  /// Throws an InputError if `path` is not readable.
  explicit MappedFile(const fs::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  [[nodiscard]] std::string_view get_bytes() const { return {static_cast<const char*>(address_), size_}; }

 private:
  void* address_ = nullptr;
  size_t size_ = 0;
};

/// Removes `bytes`, a range of a MappedFile, from this process's resident memory. The range stays readable.
void release_mapped_pages(std::string_view bytes);

/// Returns the whole file, retrying transient errors. An unreadable file, or one over `max_bytes`, is an InputError.
std::string read_file(const fs::path& path, size_t max_bytes = SIZE_MAX);

/// Returns the first `max_bytes` bytes of the file, retrying transient errors.
std::string read_file_prefix(const fs::path& path, size_t max_bytes);

/// `fs::exists`, retrying transient errors.
bool path_exists(const fs::path& path);

/// `fs::is_directory`, retrying transient errors.
bool directory_exists(const fs::path& path);

/// Returns the paths of the direct entries of `directory`, unsorted, retrying transient errors.
std::vector<fs::path> list_directory(const fs::path& directory);

/// Returns the file's text without a byte order mark. Throws an InputError if it is not UTF-8 or exceeds `max_bytes`.
std::string read_text_file(const fs::path& path, size_t max_bytes);

/// Whether an existing file is an earlier output of the same command, and so may be replaced.
using ReplacePredicate = std::function<bool(const fs::path&)>;

/// Throws the InputError of `AtomicFile::commit_output` now, before any work, if `path` would not be replaced.
void validate_output_path(const fs::path& path, const ReplacePredicate& is_replaceable = nullptr);

/// Writes to a temporary file, which `commit` syncs and renames to the destination. After a crash, the destination
/// holds either its old contents or the complete new contents.
class AtomicFile {
 public:
  explicit AtomicFile(fs::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void append(std::string_view bytes) const;
  void commit() const;

  /// Commits to a user-visible path. If the path holds a file that `is_replaceable` rejects, even one created after the
  /// command started, keeps that file and throws an InputError.
  void commit_output(const ReplacePredicate& is_replaceable = nullptr) const;

 private:
  void sync_directory() const;

  fs::path path_;
  fs::path temporary_path_;
  FileDescriptor file_;
};

/// Atomically replaces `path` with the given bytes, through an AtomicFile.
void write_file(const fs::path& path, std::span<const std::string_view> chunks);
void write_file(const fs::path& path, std::string_view bytes);

/// Atomically writes a user-visible file. Throws an InputError if `path` exists and `is_replaceable` rejects it.
void write_output(const fs::path& path, std::string_view bytes, const ReplacePredicate& is_replaceable = nullptr);

/// Atomically replaces `path`, unless it already contains `bytes`.
void write_file_if_changed(const fs::path& path, std::string_view bytes);

/// Recursively lists the files whose names pass `name_filter`, sorted and relative to `directory`. Skips hidden
/// entries.
std::vector<std::string> list_files(const fs::path& directory,
                                    const std::function<bool(std::string_view name)>& name_filter);

/// Recursively lists the files whose lower-cased names end with one of `suffixes`, sorted and relative to `directory`.
std::vector<std::string> list_files_by_suffix(const fs::path& directory, const std::vector<std::string>& suffixes);

/// Creates `directory` and its parents if they do not exist.
void ensure_directory(const fs::path& directory);

/// Flushes the file system that contains `directory`. For many files this is faster than one fsync for each.
void sync_file_system(const fs::path& directory);

/// Removes the AtomicFile temporaries in `directory` whose writer has exited on this host, or that are 30 minutes old.
void remove_stale_temporary_files(const fs::path& directory);

/// Throws for the current `errno`: an InputError if `path` is invalid or not writable, and a DiskError otherwise.
[[noreturn]] void throw_write_error(const fs::path& path);

template <class T, size_t Extent>
std::string_view as_byte_view(std::span<T, Extent> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

}  // namespace sed
