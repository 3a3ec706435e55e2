#include "base/retrying_file.h"

#include <utility>

#include "base/io_retry.h"

namespace sed {

RetryingFile::RetryingFile(fs::path path) : path_(std::move(path)) {
  version_ = retry_io(path_, [&] { return open_file(); });
}

RetryingFile::Version RetryingFile::open_file() {
  file_ = std::make_unique<InputFile>(path_);
  return {file_->get_size(), fs::last_write_time(path_)};
}

void RetryingFile::reopen_file() {
  try {
    if (open_file() == version_) return;
  } catch (const InputError& error) {
    throw DiskError(error.what());  // the file was readable earlier, so this is not an input error
  }
  throw DiskError(format_string("{} was replaced while it was being read. Run the same command again", path_.string()));
}

size_t RetryingFile::read_into(size_t offset, std::span<char> buffer) {
  bool is_retry = false;
  return retry_io(path_, [&] {
    if (std::exchange(is_retry, true)) reopen_file();
    return file_->read_into(offset, buffer);
  });
}

}  // namespace sed
