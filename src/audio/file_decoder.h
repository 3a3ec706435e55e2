#pragma once

#include <filesystem>
#include <memory>

#include "audio/audio_decoder.h"

namespace sed {

/// Returns a decoder of all the audio in a file. It uses libsndfile where that reads everything, and otherwise FFmpeg.
///
/// This function and the decoder throw UnreadableAudioError for an invalid file, DiskError for persistent I/O errors,
/// and a plain InputError if the file needs FFmpeg and its module cannot be loaded.
std::unique_ptr<AudioDecoder> open_file_decoder(const std::filesystem::path& path, int decoder_version);

}  // namespace sed
