#include "audio/clip_reader.h"

#include <soxr.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "audio/file_decoder.h"
#include "audio/sndfile_decoder.h"
#include "base/hash.h"
#include "base/text.h"
#include "ops/cpu/simd.h"

namespace sed {
namespace {

constexpr size_t kBlockFrameCount = 4096;  // changing it changes the content hashes that runs store
constexpr int kMinSampleRate = 100;
constexpr int kMaxSampleRate = 2'000'000;
constexpr float kMaxSampleMagnitude = 1e12F;  // a spectrum of anything larger could overflow
constexpr double kHeaderToleranceSeconds = 1;

class MemoryDecoder : public AudioDecoder {
 public:
  MemoryDecoder(std::span<const float> samples, int sample_rate) : samples_(samples), sample_rate_(sample_rate) {}

  AudioBlock read_block() override {
    block_.assign_range(samples_.first(std::min(kBlockFrameCount, samples_.size())));
    samples_ = samples_.subspan(block_.size());
    return {block_, 1, sample_rate_};
  }

  [[nodiscard]] DecodeReport get_report() const override { return {.header_seconds = kUnknownDuration}; }

 private:
  std::span<const float> samples_;  // the unread samples
  int sample_rate_;
  std::vector<float> block_;
};

bool are_samples_in_range(std::span<const float> samples) {
  int out_of_range_count = 0;
  cpu::run_vectorised([&] {
    int count = 0;
    for (const float sample : samples) count += std::abs(sample) <= kMaxSampleMagnitude ? 0 : 1;
    out_of_range_count = count;
  });
  return out_of_range_count == 0;
}

std::string format_decode_warning(const DecodeReport& report, double file_seconds, const std::vector<Interval>& gaps) {
  std::vector<std::string> problems;
  if (report.header_seconds >= 0 && std::abs(report.header_seconds - file_seconds) > kHeaderToleranceSeconds) {
    problems.push_back(
        format_string("its header states {:.2f} s, but it holds {:.2f} s", report.header_seconds, file_seconds));
  } else if (report.is_truncated) {
    problems.push_back(format_string("it is truncated at {:.2f} s", file_seconds));
  }
  if (!gaps.empty()) {
    double missing_seconds = 0;
    for (const Interval& gap : gaps) missing_seconds += gap.length();
    problems.push_back(format_string("it is corrupt: {:.2f} s cannot be decoded, in {} gap(s) from {:.2f} s on",
                                     missing_seconds, gaps.size(), gaps.front().onset));
  } else if (report.has_lost_data) {
    problems.emplace_back("it has corrupt data, which was skipped");
  }
  return join(problems, "; ");
}

}  // namespace

ClipReader::ClipReader(std::unique_ptr<AudioDecoder> decoder, const FeatureSettings& settings,
                       const AudioReadOptions& options)
    : decoder_(std::move(decoder)),
      options_(options),
      resampler_(nullptr, soxr_delete),
      output_rate_(settings.sample_rate),
      max_dropped_sample_count_(get_max_dropped_sample_count(settings)) {}

ClipReader::ClipReader(const fs::path& path, const FeatureSettings& settings, const AudioReadOptions& options)
    : ClipReader(open_file_decoder(path, options.decoder_version), settings, options) {
  mixer_ = ChannelMixer(std::bind_front(open_file_decoder, path, options.decoder_version));
}

ClipReader::ClipReader(std::span<const float> samples, int sample_rate, const FeatureSettings& settings)
    : ClipReader(std::make_unique<MemoryDecoder>(samples, sample_rate), settings, {}) {}

ClipReader::ClipReader(const RawPcmFormat& raw_format, const FeatureSettings& settings, const AudioReadOptions& options)
    : ClipReader(open_stdin_decoder(raw_format), settings, options) {}

void ClipReader::prefetch(size_t sample_count) {
  static constexpr std::array<float, kBlockFrameCount> kSilence{};
  while (!is_at_end_ && output_buffer_.size() < sample_count) {
    if (unfilled_frame_count_ > 0) {
      const int64_t frame_count = std::min(unfilled_frame_count_, std::ssize(kSilence));
      unfilled_frame_count_ -= frame_count;
      append_samples(std::span(kSilence).first(frame_count));
    } else if (!decoded_samples_.empty()) {
      append_samples(std::exchange(decoded_samples_, {}));
    } else {
      read_block();
    }
  }
}

bool ClipReader::read_clip(std::span<float> clip) {
  prefetch(clip.size());
  if (has_returned_clip_ && output_buffer_.size() <= max_dropped_sample_count_) return false;
  has_returned_clip_ = true;
  const auto end = output_buffer_.begin() + std::min(std::ssize(output_buffer_), std::ssize(clip));
  std::fill(std::copy(output_buffer_.begin(), end, clip.begin()), clip.end(), 0.0F);
  output_buffer_.erase(output_buffer_.begin(), end);
  return true;
}

double ClipReader::get_duration_seconds() const {
  return previous_rates_seconds_ + (frame_count_ == 0 ? 0 : static_cast<double>(frame_count_) / source_rate_);
}

void ClipReader::read_block() {
  const AudioBlock block = decoder_->read_block();
  if (block.samples.empty()) {
    finish_reading();
    return;
  }
  if (block.sample_rate != source_rate_ || source_rate_ == 0) set_source_rate(block.sample_rate);
  decoded_samples_ = mix_to_mono(block);
  if (!are_samples_in_range(decoded_samples_)) throw UnreadableAudioError("holds samples that are not finite");
  if (block.missing_seconds == 0) return;
  gaps_.push_back({get_file_seconds(), get_file_seconds() + block.missing_seconds});
  if (options_.fills_gaps) {
    unfilled_frame_count_ = std::llround(block.missing_seconds * source_rate_);
  } else {
    omitted_seconds_ += block.missing_seconds;
  }
}

void ClipReader::finish_reading() {
  is_at_end_ = true;
  if (source_rate_ == 0) throw UnreadableAudioError("holds no samples");
  if (!unhashed_samples_.empty()) content_hash_ = hash_bytes(as_byte_view(std::span(unhashed_samples_)), content_hash_);
  content_hash_ = hash_bytes(std::string_view(), content_hash_);
  if (resampler_) resample({});
  const DecodeReport report = decoder_->get_report();
  warning_ = format_decode_warning(report, get_file_seconds(), gaps_);
  if (report.is_truncated || report.header_seconds > get_file_seconds() + kHeaderToleranceSeconds) {
    gaps_.push_back({get_file_seconds(), INFINITY});
  }
}

void ClipReader::set_source_rate(int sample_rate) {
  if (sample_rate < kMinSampleRate || sample_rate > kMaxSampleRate) {
    throw UnreadableAudioError(format_string("sampled at {} Hz, outside the limits of {} and {}", sample_rate,
                                             kMinSampleRate, kMaxSampleRate));
  }
  if (resampler_) resample({});
  resampler_.reset();
  previous_rates_seconds_ = get_duration_seconds();
  frame_count_ = 0;
  min_source_rate_ = source_rate_ == 0 ? sample_rate : std::min(min_source_rate_, sample_rate);
  source_rate_ = sample_rate;
  if (sample_rate == output_rate_) return;
  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
  soxr_error_t error = nullptr;
  resampler_.reset(soxr_create(sample_rate, static_cast<double>(output_rate_), 1, &error, nullptr, &quality, nullptr));
  if (error != nullptr) throw UnreadableAudioError(format_string("cannot be resampled ({})", error));
}

std::span<const float> ClipReader::mix_to_mono(const AudioBlock& block) {
  if (options_.channel > 0) return select_channel(block, options_.channel);
  return options_.decoder_version == 1 ? average_channels(block) : mixer_.mix_block(block);
}

void ClipReader::append_samples(std::span<const float> mono) {
  frame_count_ += std::ssize(mono);
  hash_samples(mono);
  if (resampler_) {
    resample(mono);
  } else {
    output_buffer_.append_range(mono);
  }
}

// Regroups the decoder's blocks, so that the hash depends only on the samples.
void ClipReader::hash_samples(std::span<const float> mono) {
  while (!mono.empty()) {
    std::span<const float> block = mono.first(std::min(mono.size(), kBlockFrameCount - unhashed_samples_.size()));
    mono = mono.subspan(block.size());
    if (block.size() < kBlockFrameCount) {
      unhashed_samples_.append_range(block);
      block = unhashed_samples_;
    }
    if (block.size() < kBlockFrameCount) return;
    content_hash_ = hash_bytes(as_byte_view(block), content_hash_);
    unhashed_samples_.clear();
  }
}

// Empty input flushes what soxr has buffered.
void ClipReader::resample(std::span<const float> mono) {
  const size_t previous_size = output_buffer_.size();
  const double expected_count =
      static_cast<double>(std::ssize(mono) * output_rate_) / source_rate_ + soxr_delay(resampler_.get());
  output_buffer_.resize(previous_size + static_cast<size_t>(expected_count) + 2);
  size_t output_count = 0;
  const soxr_error_t error =
      soxr_process(resampler_.get(), mono.empty() ? nullptr : mono.data(), mono.size(), nullptr,
                   &output_buffer_[previous_size], output_buffer_.size() - previous_size, &output_count);
  if (error != nullptr) throw UnreadableAudioError(format_string("cannot be resampled ({})", error));
  output_buffer_.resize(previous_size + output_count);
}

}  // namespace sed
