#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/error.h"

namespace sed {

/// An audio file cannot be decoded. The message is only the reason, such as "missing"; the caller adds the path.
class UnreadableAudioError : public InputError {
 public:
  explicit UnreadableAudioError(const std::string& reason) : InputError("{}", reason) {}
};

/// Incremented when a file may decode to different samples. Version 1 uses only libsndfile, trusts headers, and
/// averages all channels. It is kept so that runs that were created with it can resume.
inline constexpr int kDecoderVersion = 2;

/// Consecutive frames. The rate and the channel count may differ from those of the previous block.
struct AudioBlock {
  std::span<float> samples;  // interleaved; valid until the decoder's next call; empty at the end of the stream
  int channel_count = 1;
  int sample_rate = 0;
  double missing_seconds = 0;  // the time before this block that could not be decoded

  [[nodiscard]] int64_t get_frame_count() const { return std::ssize(samples) / channel_count; }
};

/// A decoder's diagnostics about its input. They are final once the stream has ended.
struct DecodeReport {
  double header_seconds = 0;   // the duration that the header states; negative if it states none
  bool is_truncated = false;   // the data ends inside a packet or a page
  bool has_lost_data = false;  // some data before the end was corrupt
};

inline constexpr double kUnknownDuration = -1;

class AudioDecoder {
 public:
  AudioDecoder() = default;
  AudioDecoder(const AudioDecoder&) = delete;
  AudioDecoder& operator=(const AudioDecoder&) = delete;
  virtual ~AudioDecoder() = default;

  /// Throws UnreadableAudioError for bad input, and a DiskError for a failing file system.
  virtual AudioBlock read_block() = 0;

  [[nodiscard]] virtual DecodeReport get_report() const = 0;
};

/// The format of headerless PCM samples, which are interleaved and little-endian.
struct RawPcmFormat {
  int sample_rate = 0;
  int channel_count = 1;
  std::string encoding = "s16";  // or s24, s32, f32
};

}  // namespace sed
