#pragma once

#include <optional>

#include "audio/byte_stream.h"

// The framing of audio files: where the samples are, whatever a header states. Nothing here decodes them.
namespace sed {

/// The chunk of samples in a WAV, RF64, Wave64, AIFF, CAF or AU file.
struct SampleChunk {
  size_t offset = 0;                   // of the first sample
  std::optional<size_t> stated_bytes;  // none if the header has a placeholder, as when it was written to a pipe
  size_t actual_bytes = 0;
};

/// The sample count in a FLAC file's STREAMINFO is the low 36 bits of the 5 big-endian bytes at this offset.
inline constexpr size_t kFlacFrameCountOffset = 21;

/// One of the files that may have been concatenated, or one link of a chained Ogg.
struct ContainerLayout {
  size_t byte_count = 0;      // also the offset of the next container
  bool needs_ffmpeg = false;  // libsndfile would lose audio, or print its MP3 decoder's messages
  bool is_truncated = false;
  std::optional<SampleChunk> sample_chunk;
  std::optional<int64_t> flac_frame_count;  // as stated; 0 is unknown
};

/// Returns the layout of the container at the start of `stream`. An unknown container spans the whole stream.
ContainerLayout inspect_container(const ByteStream& stream);

/// Returns the offset after any ID3 and APE tags at `offset`.
size_t skip_tags(const ByteStream& stream, size_t offset);

/// Returns the offset of the first MPEG audio frame header in the first 64 KiB of `stream`, or else its size.
size_t find_mpeg_sync(const ByteStream& stream);

/// Returns the count of MP3 frames in the Xing or Info header at the start of `stream`, if there is one.
std::optional<int64_t> read_xing_frame_count(const ByteStream& stream);

/// Whether `stream` starts with an MP3 frame header and ends before that frame does. False if a tag follows the partial
/// frame, because the file was then tagged in that state, and has not lost its end.
bool is_truncated_mp3_frame(const ByteStream& stream);

/// Whether a file that starts with these bytes, at least 12, is in a common audio format.
bool has_audio_signature(std::string_view prefix);

}  // namespace sed
