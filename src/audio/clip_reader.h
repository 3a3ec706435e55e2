#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "annotations/interval.h"
#include "audio/audio_decoder.h"
#include "audio/channel_mixer.h"
#include "config/settings.h"

struct soxr;

namespace sed {

/// Returns the largest number of trailing samples that are dropped instead of starting a new clip. Many "10 s" files
/// are a few samples longer, and the last frame's window already covers those samples.
inline int64_t get_max_dropped_sample_count(const FeatureSettings& settings) { return settings.window_samples / 2; }

struct AudioReadOptions {
  int64_t channel = 0;     // numbered from 1; 0 mixes all
  bool fills_gaps = true;  // replaces undecodable spans with silence, preserving later times; false omits them
  int decoder_version = kDecoderVersion;
};

/// Streams a recording of any length as consecutive mono clips of the configured length and sample rate.
/// Transient I/O errors on a file are retried. If they persist they are a DiskError, never UnreadableAudioError.
class ClipReader {
 public:
  ClipReader(const std::filesystem::path& path, const FeatureSettings& settings, const AudioReadOptions& options = {});

  /// Reads mono `samples` from memory. They must outlive the reader.
  ClipReader(std::span<const float> samples, int sample_rate, const FeatureSettings& settings);

  /// Reads standard input.
  ClipReader(const RawPcmFormat& raw_format, const FeatureSettings& settings, const AudioReadOptions& options = {});

  /// Decodes until `sample_count` samples are buffered for `read_clip`, or the recording ends.
  void prefetch(size_t sample_count);

  /// Fills `clip` with the next clip, zero-padded at the end of the recording. Returns false if no clip remains.
  bool read_clip(std::span<float> clip);

  // The getters describe the audio decoded so far, which is the whole recording once `read_clip` has returned false.

  [[nodiscard]] double get_duration_seconds() const;
  /// Returns a hash of the mono samples before resampling. It is final once the recording has ended.
  [[nodiscard]] uint64_t get_content_hash() const { return content_hash_; }
  [[nodiscard]] int get_min_source_rate() const { return min_source_rate_; }

  /// Returns the time spans that could not be decoded, in order. The last is unbounded if the file is truncated.
  [[nodiscard]] const std::vector<Interval>& get_gaps() const { return gaps_; }

  /// Describes the file's defects, without its path. Empty if there are none, or until the recording has ended.
  [[nodiscard]] const std::string& get_warning() const { return warning_; }

 private:
  ClipReader(std::unique_ptr<AudioDecoder> decoder, const FeatureSettings& settings, const AudioReadOptions& options);
  void read_block();
  void finish_reading();
  void set_source_rate(int sample_rate);
  std::span<const float> mix_to_mono(const AudioBlock& block);
  void append_samples(std::span<const float> mono);
  void hash_samples(std::span<const float> mono);
  void resample(std::span<const float> mono);
  [[nodiscard]] double get_file_seconds() const { return get_duration_seconds() + omitted_seconds_; }

  std::unique_ptr<AudioDecoder> decoder_;
  AudioReadOptions options_;
  ChannelMixer mixer_;
  std::unique_ptr<soxr, void (*)(soxr*)> resampler_;
  int64_t output_rate_;
  size_t max_dropped_sample_count_;
  int source_rate_ = 0;
  int min_source_rate_ = 0;
  int64_t frame_count_ = 0;                 // since the source rate last changed
  double previous_rates_seconds_ = 0;       // the duration decoded before the source rate last changed
  double omitted_seconds_ = 0;              // of the gaps that are not filled
  int64_t unfilled_frame_count_ = 0;        // of the gap before `decoded_samples_`
  std::span<const float> decoded_samples_;  // in the decoder's block
  std::vector<Interval> gaps_;
  std::string warning_;
  uint64_t content_hash_ = 0;
  std::vector<float> unhashed_samples_;
  bool has_returned_clip_ = false;
  bool is_at_end_ = false;
  std::vector<float> output_buffer_;  // at `output_rate_`
};

}  // namespace sed
