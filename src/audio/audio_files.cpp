#include "audio/audio_files.h"

#include <fcntl.h>
#include <sndfile.hh>

#include <algorithm>
#include <array>
#include <set>

#include "annotations/recording_names.h"
#include "audio/container.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "telemetry/log.h"

namespace sed {
namespace {

template <size_t Count>
bool has_extension(const std::string& name, const std::array<const char*, Count>& extensions) {
  return std::ranges::contains(extensions, to_lower(fs::path(name).extension().native()));
}

/// Whether `name` has the extension of a format that users typically convert other audio to.
bool has_common_audio_extension(const std::string& name) {
  return has_extension(name, std::array{".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".aifc",
                                        ".w64", ".rf64", ".caf", ".au"});
}

bool is_audio_file(const fs::path& directory, const std::string& name) {
  if (strip_audio_extension(name) != name) return true;
  if (has_extension(name, std::array{".txt", ".tsv", ".csv", ".json"})) return false;  // saves opening each label file
  try {
    return has_audio_signature(read_file_prefix(directory / name, 12));
  } catch (const InputError&) {
    return false;  // an unreadable file without an audio extension
  }
}

}  // namespace

std::vector<std::string> list_audio_files(const fs::path& directory) {
  std::vector<std::string> names = list_files(directory, [](std::string_view) { return true; });
  std::set<fs::path> converted_stems;
  for (const std::string& name : names) {
    if (has_common_audio_extension(name)) converted_stems.emplace(strip_audio_extension(name));
  }
  std::vector<std::string> skipped_originals;
  std::erase_if(names, [&](const std::string& name) {
    if (!is_audio_file(directory, name)) return true;
    if (has_common_audio_extension(name) || !converted_stems.contains(fs::path(name).replace_extension())) return false;
    skipped_originals.push_back(name);
    return true;
  });
  if (!skipped_originals.empty()) {
    log::warn("in {}, {} file(s) are skipped because a converted copy has the same name: {}", directory.string(),
              skipped_originals.size(), join_truncated(skipped_originals));
  }
  return names;
}

bool has_version1_extension(const std::string& name) {
  return has_common_audio_extension(name) ||
         has_extension(name, std::array{".m4a", ".aac", ".wma", ".amr", ".webm", ".3gp"});
}

void write_wav(const fs::path& path, std::span<const float> samples, int sample_rate) {
  ensure_directory(fs::absolute(path).parent_path());
  const FileDescriptor descriptor(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (descriptor.get() < 0) throw_write_error(path);
  {
    SndfileHandle file(descriptor.get(), /*close_desc=*/false, SFM_WRITE, SF_FORMAT_WAV | SF_FORMAT_PCM_16, 1,
                       sample_rate);
    if (!file || file.write(samples.data(), std::ssize(samples)) != std::ssize(samples)) throw_write_error(path);
  }
  ::sync_file_range(descriptor.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
}

}  // namespace sed
