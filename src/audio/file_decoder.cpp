#include "audio/file_decoder.h"

#include <dlfcn.h>

#include "audio/ffmpeg_decoder.h"
#include "audio/sndfile_decoder.h"
#include "base/io_retry.h"

namespace sed {
namespace {

/// FFmpeg's libraries are slow to load, so their module is loaded on first use, through the caller's run path.
std::unique_ptr<AudioDecoder> open_ffmpeg_decoder(const ByteStream& stream) {
  static const auto entry_point = [&] {
    void* module = ::dlopen("libsed_ffmpeg.so", RTLD_LAZY | RTLD_LOCAL);
    void* symbol = module != nullptr ? ::dlsym(module, "sed_open_ffmpeg_decoder") : nullptr;
    if (symbol == nullptr) {
      throw InputError(
          "{} needs the FFmpeg decoder, which cannot be loaded ({}). Convert the file to WAV or FLAC, or use a build "
          "that has FFmpeg",
          stream.get_path().string(), std::string(::dlerror()));
    }
    return reinterpret_cast<decltype(&sed_open_ffmpeg_decoder)>(symbol);
  }();
  return std::unique_ptr<AudioDecoder>(entry_point(stream));
}

ByteStream open_audio_file(const fs::path& path) {
  const fs::file_status status = retry_io(path, [&] {
    std::error_code error;
    const fs::file_status result = fs::status(path, error);
    throw_if_transient(error.value());
    return result;
  });
  if (!fs::is_regular_file(status)) throw UnreadableAudioError(fs::exists(status) ? "not a file" : "missing");
  try {
    return ByteStream(path);
  } catch (const InputError& error) {
    throw UnreadableAudioError(format_string("not readable as audio ({})", error.what()));
  }
}

/// Decodes the containers in a file one after another. There are several if files were concatenated.
class FileDecoder : public AudioDecoder {
 public:
  explicit FileDecoder(const ByteStream& file) : container_(file), remainder_(file) { open_next_container(); }

  AudioBlock read_block() override {
    while (decoder_) {
      AudioBlock block = decoder_->read_block();
      if (block.samples.empty()) {
        finish_decoder();
        continue;
      }
      const int64_t repeated_count = std::min(repeated_frame_count_, block.get_frame_count());
      repeated_frame_count_ -= repeated_count;
      block.samples = block.samples.subspan(repeated_count * block.channel_count);
      container_frame_count_ += block.get_frame_count();
      sample_rate_ = block.sample_rate;
      if (!block.samples.empty()) return block;
    }
    return {};
  }

  [[nodiscard]] DecodeReport get_report() const override { return report_; }

 private:
  void open_next_container() {
    const ByteStream stream = remainder_.slice(skip_tags(remainder_, 0));
    if (stream.get_size() == 0) throw UnreadableAudioError("not readable as audio (it is empty)");
    const ContainerLayout layout = inspect_container(stream);
    container_ = stream.slice(0, layout.byte_count);
    remainder_ = stream.slice(layout.byte_count);
    sample_chunk_ = layout.sample_chunk;
    container_frame_count_ = repeated_frame_count_ = 0;
    report_.is_truncated = layout.is_truncated;
    decoder_ = open_sndfile_decoder(container_, layout);
    uses_ffmpeg_ = decoder_ == nullptr;
    if (uses_ffmpeg_) decoder_ = open_ffmpeg_decoder(container_);
  }

  /// Returns the duration that the size of `chunk` implies. FFmpeg corrects a wrong size, and does not report it.
  [[nodiscard]] double estimate_stated_seconds(const SampleChunk& chunk) const {
    if (!chunk.stated_bytes || chunk.actual_bytes == 0 || sample_rate_ <= 0) return kUnknownDuration;
    const double stated_ratio = static_cast<double>(*chunk.stated_bytes) / static_cast<double>(chunk.actual_bytes);
    return stated_ratio * static_cast<double>(container_frame_count_) / sample_rate_;
  }

  void finish_decoder() {
    DecodeReport report = std::exchange(decoder_, nullptr)->get_report();
    if (report.has_lost_data && !uses_ffmpeg_) {
      // FFmpeg can resume after corrupt data. It decodes from the start, because seeking is inexact in some formats.
      uses_ffmpeg_ = true;
      repeated_frame_count_ = container_frame_count_;
      decoder_ = open_ffmpeg_decoder(container_);
      return;
    }
    if (uses_ffmpeg_ && sample_chunk_) report.header_seconds = estimate_stated_seconds(*sample_chunk_);
    const bool is_duration_known = report_.header_seconds >= 0 && report.header_seconds >= 0;
    report_.header_seconds = is_duration_known ? report_.header_seconds + report.header_seconds : kUnknownDuration;
    report_.is_truncated |= report.is_truncated;
    report_.has_lost_data |= report.has_lost_data;
    while (!decoder_ && remainder_.get_size() > 0) {
      report_.has_lost_data |= report_.is_truncated;
      try {
        open_next_container();
      } catch (const UnreadableAudioError&) {
        report_.is_truncated = true;  // the earlier containers remain usable
      }
    }
  }

  ByteStream container_;
  ByteStream remainder_;  // what follows `container_`
  std::unique_ptr<AudioDecoder> decoder_;
  std::optional<SampleChunk> sample_chunk_;
  bool uses_ffmpeg_ = false;
  int sample_rate_ = 0;
  int64_t container_frame_count_ = 0;  // returned so far
  int64_t repeated_frame_count_ = 0;   // returned by libsndfile, and yet to be skipped in FFmpeg's output
  DecodeReport report_;
};

}  // namespace

std::unique_ptr<AudioDecoder> open_file_decoder(const fs::path& path, int decoder_version) {
  const ByteStream file = open_audio_file(path);
  if (decoder_version == 1) return open_version1_decoder(file);
  return std::make_unique<FileDecoder>(file);
}

}  // namespace sed
