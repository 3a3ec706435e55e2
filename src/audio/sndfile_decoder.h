#pragma once

#include <memory>

#include "audio/audio_decoder.h"
#include "audio/container.h"

namespace sed {

/// Returns null if libsndfile cannot read all of `stream`. The decoder stops at corrupt data, and reports
/// `has_lost_data`.
std::unique_ptr<AudioDecoder> open_sndfile_decoder(const ByteStream& stream, const ContainerLayout& layout);

/// Returns the decoder of version 1. Throws UnreadableAudioError if libsndfile cannot open `stream`.
std::unique_ptr<AudioDecoder> open_version1_decoder(const ByteStream& stream);

/// Returns a decoder of raw samples on standard input. Throws UnreadableAudioError if they start with a file header.
std::unique_ptr<AudioDecoder> open_stdin_decoder(const RawPcmFormat& format);

}  // namespace sed
