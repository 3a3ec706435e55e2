#pragma once

#include "audio/audio_decoder.h"
#include "audio/byte_stream.h"

/// The entry point of the module libsed_ffmpeg, the only code that links FFmpeg. Returns a decoder of the best audio
/// track of `stream`, which the caller owns, or throws UnreadableAudioError.
extern "C" [[gnu::visibility("default")]] sed::AudioDecoder* sed_open_ffmpeg_decoder(const sed::ByteStream& stream);
