#include "base/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utf8.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <random>
#include <utility>

#include "base/error.h"
#include "base/hash.h"
#include "base/io_retry.h"
#include "base/process.h"
#include "base/text.h"

namespace sed {
namespace {

constexpr std::string_view kTemporarySuffix = ".sed-partial";
constexpr auto kMaxTemporaryFileAge = std::chrono::minutes(30);

std::string get_errno_message() { return std::generic_category().message(errno); }

[[noreturn]] void throw_read_error(const fs::path& path) {
  const int error_number = errno;
  throw_if_transient(error_number);
  const std::string message =
      format_string("cannot read {}: {}", path.string(), std::generic_category().message(error_number));
  if (error_number == EMFILE || error_number == ENFILE || error_number == ENOMEM) throw DiskError(message);
  throw InputError("{}", message);
}

/// A temporary file is named "{prefix}{pid}-{random}.sed-partial". The prefix identifies the writer's PID namespace.
const std::string& get_temporary_prefix() {
  static const std::string prefix = format_string(".{}-", to_hex(hash_bytes(get_pid_namespace_id())));
  return prefix;
}

bool has_writer_exited(const std::string& name) {
  if (!name.starts_with(get_temporary_prefix())) return false;
  const std::string suffix = name.substr(get_temporary_prefix().size());
  return get_process_identity(suffix.substr(0, suffix.find('-'))).empty();
}

/// Fails with EEXIST if `destination` exists. NFS and Lustre lack RENAME_NOREPLACE, and FAT lacks hard links.
bool rename_without_replacing(const fs::path& source, const fs::path& destination) {
  if (::renameat2(AT_FDCWD, source.c_str(), AT_FDCWD, destination.c_str(), RENAME_NOREPLACE) == 0) return true;
  return errno == EINVAL && ::link(source.c_str(), destination.c_str()) == 0;
}

fs::path make_temporary_path(const fs::path& path) {
  const fs::path directory = fs::absolute(path).parent_path();
  ensure_directory(directory);
  return directory /
         format_string("{}{}-{:08x}{}", get_temporary_prefix(), ::getpid(), std::random_device()(), kTemporarySuffix);
}

}  // namespace

FileDescriptor::~FileDescriptor() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

InputFile::InputFile(fs::path path, size_t max_bytes)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat attributes{};
  if (descriptor_.get() < 0 || ::fstat(descriptor_.get(), &attributes) != 0) throw_read_error(path_);
  if (!S_ISREG(attributes.st_mode)) throw InputError("cannot read {}: it is not a regular file", path_.string());
  size_ = attributes.st_size;
  if (size_ > max_bytes) {
    throw InputError("{} has {} bytes; the maximum for this file type is {}", path_.string(), size_, max_bytes);
  }
}

size_t InputFile::read_into(size_t offset, std::span<char> buffer) const {
  size_t total_bytes = 0;
  while (total_bytes < buffer.size()) {
    const ssize_t byte_count = ::pread(descriptor_.get(), &buffer[total_bytes], buffer.size() - total_bytes,
                                       static_cast<off_t>(offset + total_bytes));
    if (byte_count == 0) break;
    if (byte_count < 0 && errno != EINTR) throw_read_error(path_);
    total_bytes += std::max<ssize_t>(byte_count, 0);
  }
  return total_bytes;
}

std::string InputFile::read_range(size_t offset, size_t max_bytes) const {
  std::string bytes(std::min(max_bytes, size_ - std::min(offset, size_)), '\0');
  bytes.resize(read_into(offset, bytes));
  return bytes;
}

MappedFile::MappedFile(const fs::path& path) {
  retry_io(path, [&] {
    const InputFile file(path);
    if (file.get_size() == 0) return;
    void* address = ::mmap(nullptr, file.get_size(), PROT_READ, MAP_SHARED, file.get_descriptor(), 0);
    if (address == MAP_FAILED) {
      throw_if_transient(errno);
      throw DiskError(format_string("cannot map {}: {}", path.string(), get_errno_message()));
    }
    address_ = address;
    size_ = file.get_size();
  });
}

MappedFile::~MappedFile() {
  if (address_ != nullptr) ::munmap(address_, size_);
}

void release_mapped_pages(std::string_view bytes) {
  const size_t page_offset = reinterpret_cast<uintptr_t>(bytes.data()) % ::getpagesize();
  ::madvise(const_cast<char*>(bytes.data()) - page_offset, bytes.size() + page_offset, MADV_DONTNEED);
}

std::string read_file(const fs::path& path, size_t max_bytes) {
  return retry_io(path, [&] { return InputFile(path, max_bytes).read_range(0, max_bytes); });
}

std::string read_file_prefix(const fs::path& path, size_t max_bytes) {
  return retry_io(path, [&] { return InputFile(path).read_range(0, max_bytes); });
}

bool path_exists(const fs::path& path) {
  return retry_io(path, [&] { return fs::exists(path); });
}

bool directory_exists(const fs::path& path) {
  return retry_io(path, [&] { return fs::is_directory(path); });
}

std::vector<fs::path> list_directory(const fs::path& directory) {
  return retry_io(directory,
                  [&] { return std::vector<fs::path>(fs::directory_iterator(directory), fs::directory_iterator()); });
}

std::string read_text_file(const fs::path& path, size_t max_bytes) {
  std::string text = read_file(path, max_bytes);
  if (const size_t invalid_offset = std::min(utf8::find_invalid(text), text.find('\0'));
      invalid_offset != std::string_view::npos) {
    throw InputError("{}:{}: this is not UTF-8 text. Save the file as UTF-8", path.string(),
                     1 + std::ranges::count(text.substr(0, invalid_offset), '\n'));
  }
  if (utf8::starts_with_bom(text)) text.erase(0, sizeof utf8::bom);
  return text;
}

void validate_output_path(const fs::path& path, const ReplacePredicate& is_replaceable) {
  const fs::file_status status = retry_io(path, [&] { return fs::symlink_status(path); });
  if (!fs::exists(status) || (is_replaceable && path_exists(path) && is_replaceable(path))) return;
  throw InputError("{} exists, and is not overwritten. Move it, or specify another output path", path.string());
}

AtomicFile::AtomicFile(fs::path path)
    : path_(std::move(path)),
      temporary_path_(make_temporary_path(path_)),
      file_(::open(temporary_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
  if (file_.get() < 0) throw_write_error(path_);
}

AtomicFile::~AtomicFile() { ::unlink(temporary_path_.c_str()); }

void AtomicFile::append(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t byte_count = ::write(file_.get(), bytes.data(), bytes.size());
    if (byte_count < 0 && errno != EINTR) throw_write_error(path_);
    bytes.remove_prefix(std::max<ssize_t>(byte_count, 0));
  }
}

void AtomicFile::commit() const {
  if (::fsync(file_.get()) != 0 || ::rename(temporary_path_.c_str(), path_.c_str()) != 0) throw_write_error(path_);
  sync_directory();
}

void AtomicFile::commit_output(const ReplacePredicate& is_replaceable) const {
  if (::fsync(file_.get()) != 0) throw_write_error(path_);
  if (rename_without_replacing(temporary_path_, path_)) {
    sync_directory();
    return;
  }
  if (errno != EEXIST) throw_write_error(path_);
  validate_output_path(path_, is_replaceable);
  commit();
}

// Makes the rename durable. Errors are ignored: some network file systems neither support nor need a directory fsync.
void AtomicFile::sync_directory() const {
  const FileDescriptor parent(::open(temporary_path_.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (parent.get() >= 0) ::fsync(parent.get());
}

void write_file(const fs::path& path, std::span<const std::string_view> chunks) {
  const AtomicFile file(path);
  for (const std::string_view chunk : chunks) file.append(chunk);
  file.commit();
}

void write_file(const fs::path& path, std::string_view bytes) { write_file(path, std::span(&bytes, 1)); }

void write_output(const fs::path& path, std::string_view bytes, const ReplacePredicate& is_replaceable) {
  const AtomicFile file(path);
  file.append(bytes);
  file.commit_output(is_replaceable);
}

void write_file_if_changed(const fs::path& path, std::string_view bytes) {
  const bool is_regular_file = retry_io(path, [&] { return fs::is_regular_file(path); });
  if (!is_regular_file || read_file_prefix(path, bytes.size() + 1) != bytes) write_file(path, bytes);
}

std::vector<std::string> list_files(const fs::path& directory,
                                    const std::function<bool(std::string_view)>& name_filter) {
  return retry_io(directory, [&] {
    std::vector<std::string> names;
    std::error_code error;
    for (fs::recursive_directory_iterator entry(directory, fs::directory_options::follow_directory_symlink, error), end;
         entry != end; entry.increment(error)) {
      const fs::path& path = entry->path();
      if (path.filename().string().starts_with('.')) {
        entry.disable_recursion_pending();
      } else if (name_filter(path.filename().native()) && !entry->is_directory()) {
        names.push_back(path.lexically_relative(directory));
      }
    }
    throw_if_transient(error.value());
    if (error) throw InputError("cannot list {}: {}", directory.string(), error.message());
    std::ranges::sort(names);
    return names;
  });
}

std::vector<std::string> list_files_by_suffix(const fs::path& directory, const std::vector<std::string>& suffixes) {
  return list_files(directory, [&](std::string_view name) {
    return std::ranges::any_of(suffixes, [&](const std::string& suffix) { return to_lower(name).ends_with(suffix); });
  });
}

void ensure_directory(const fs::path& directory) {
  std::error_code error;
  retry_io(directory, [&] {
    fs::create_directories(directory, error);
    throw_if_transient(error.value());
  });
  if (!error) return;
  errno = error.value();
  throw_write_error(directory);
}

void sync_file_system(const fs::path& directory) {
  const FileDescriptor descriptor(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (descriptor.get() < 0 || ::syncfs(descriptor.get()) != 0) throw_write_error(directory);
}

void remove_stale_temporary_files(const fs::path& directory) {
  std::error_code ignored_error;  // other jobs may be renaming files here
  for (fs::directory_iterator entry(directory, ignored_error), end; entry != end; entry.increment(ignored_error)) {
    if (entry->path().extension() != kTemporarySuffix) continue;
    const auto modification_time = entry->last_write_time(ignored_error);
    const bool is_expired =
        !ignored_error && fs::file_time_type::clock::now() - modification_time > kMaxTemporaryFileAge;
    if (is_expired || has_writer_exited(entry->path().filename())) fs::remove(*entry, ignored_error);
  }
}

void throw_write_error(const fs::path& path) {
  const bool is_invalid_path =
      std::ranges::contains(std::array{EACCES, EPERM, EROFS, ENOTDIR, ENOENT, EEXIST, EISDIR, ENAMETOOLONG}, errno);
  const std::string message = format_string("cannot write {}: {}", path.string(), get_errno_message());
  if (is_invalid_path) throw InputError("{}", message);
  throw DiskError(message);
}

}  // namespace sed
