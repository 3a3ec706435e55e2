#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace sed {

/// Returns the sorted relative paths of the audio files below `directory`, skipping hidden files and directories.
/// Audio is detected by extension or by signature. A file such as a.m4a is skipped, with a warning, if there is a
/// converted copy such as a.wav.
std::vector<std::string> list_audio_files(const std::filesystem::path& directory);

/// Whether the extension of `name` is one that decoder version 1 treats as audio.
bool has_version1_extension(const std::string& name);

/// Writes a mono 16-bit WAV file. Starts write-back to the disk, but does not wait for it to complete.
void write_wav(const std::filesystem::path& path, std::span<const float> samples, int sample_rate);

}  // namespace sed
