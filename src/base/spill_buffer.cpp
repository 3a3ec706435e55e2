#include "base/spill_buffer.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"

namespace sed {
namespace {

constexpr size_t kSpillChunkBytes = size_t{1} << 20;

/// O_TMPFILE is not used, because NFS and Lustre do not support it.
std::unique_ptr<FileDescriptor> create_unlinked_file(const fs::path& output_path) {
  const fs::path directory = fs::absolute(output_path).parent_path();
  ensure_directory(directory);
  std::string path = directory / ".spill-XXXXXX";
  auto file = std::make_unique<FileDescriptor>(::mkostemp(path.data(), O_CLOEXEC));
  if (file->get() < 0 || ::unlink(path.c_str()) != 0) throw_write_error(output_path);
  return file;
}

}  // namespace

void SpillBuffer::append(std::string_view bytes) {
  if (tail_.size() + bytes.size() > kSpillChunkBytes && !tail_.empty()) spill_tail();
  tail_ += bytes;
}

void SpillBuffer::spill_tail() {
  if (!file_) file_ = create_unlinked_file(output_path_);
  for (std::string_view bytes = tail_; !bytes.empty();) {
    const ssize_t byte_count = ::write(file_->get(), bytes.data(), bytes.size());
    if (byte_count < 0 && errno != EINTR) throw_write_error(output_path_);
    bytes.remove_prefix(std::max<ssize_t>(byte_count, 0));
  }
  spilled_byte_count_ += tail_.size();
  tail_.clear();
}

void SpillBuffer::visit_chunks(const ChunkVisitor& visit) const {
  std::string buffer(std::min(kSpillChunkBytes, spilled_byte_count_), '\0');
  for (size_t offset = 0; offset < spilled_byte_count_;) {
    errno = EIO;  // reported if the file ends early
    const ssize_t byte_count = ::pread(file_->get(), buffer.data(), buffer.size(), static_cast<off_t>(offset));
    if (byte_count < 0 && errno == EINTR) continue;
    if (byte_count <= 0) throw_write_error(output_path_);
    visit(std::string_view(buffer).substr(0, byte_count));
    offset += byte_count;
  }
  visit(tail_);
}

}  // namespace sed
