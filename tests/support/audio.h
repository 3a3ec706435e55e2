#pragma once

#include "audio/clip_reader.h"
#include "support/corpus.h"

namespace sed {

struct DecodedAudio {
  std::vector<float> samples;  // at 16 kHz, padded to whole seconds
  double duration_seconds;
  uint64_t content_hash;
  std::vector<Interval> gaps;
  std::string warning;
};

/// Reads the whole file at `path` with a ClipReader.
DecodedAudio decode_audio(const fs::path& path, const AudioReadOptions& options = {});

/// Runs the environment's `ffmpeg` program, and returns its standard output.
std::string run_ffmpeg(const StringList& arguments);

/// Writes a 16-bit WAV file. `channels` is [channel, sample].
void write_channels(const fs::path& path, const std::vector<std::vector<float>>& channels, int sample_rate = 16'000);

std::vector<float> scale_samples(std::vector<float> samples, float gain);

}  // namespace sed
