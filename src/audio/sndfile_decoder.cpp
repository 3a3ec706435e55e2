#include "audio/sndfile_decoder.h"

#include <sndfile.h>

#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <ranges>
#include <vector>

#include "base/text.h"
#include "ops/cpu/simd.h"

namespace sed {
namespace {

constexpr int64_t kSndfileBlockFrameCount = 4096;  // also bounds the buffering latency of a live stream

/// Returns the size of one sample, or 0 for a compressed encoding.
int get_sample_bytes(const SF_INFO& info) {
  static const std::map<int, int> sizes = {{SF_FORMAT_PCM_S8, 1}, {SF_FORMAT_PCM_U8, 1}, {SF_FORMAT_ULAW, 1},
                                           {SF_FORMAT_ALAW, 1},   {SF_FORMAT_PCM_16, 2}, {SF_FORMAT_PCM_24, 3},
                                           {SF_FORMAT_PCM_32, 4}, {SF_FORMAT_FLOAT, 4},  {SF_FORMAT_DOUBLE, 8}};
  const auto entry = sizes.find(info.format & SF_FORMAT_SUBMASK);
  return entry == sizes.end() ? 0 : entry->second;
}

/// libsndfile's input, unless that is standard input.
struct SndfileInput {
  ByteStream stream;
  bool masks_flac_frame_count = false;  // libsndfile stops at the stated count, but reads on if that is 0

  sf_count_t read(void* buffer, sf_count_t max_bytes) noexcept {
    const auto start = static_cast<size_t>(stream.seek(0, SEEK_CUR));
    const std::span bytes(static_cast<uint8_t*>(buffer), stream.read(buffer, max_bytes));
    for (size_t i = 0; masks_flac_frame_count && i < 5; ++i) {
      const size_t offset = kFlacFrameCountOffset + i;
      if (offset >= start && offset - start < bytes.size()) bytes[offset - start] &= i == 0 ? 0xf0 : 0;
    }
    return std::ssize(bytes);
  }

  static SF_VIRTUAL_IO get_callbacks() {
    static constexpr auto kAsInput = [](void* input) -> SndfileInput& { return *static_cast<SndfileInput*>(input); };
    return {
        .get_filelen = [](void* input) { return static_cast<sf_count_t>(kAsInput(input).stream.get_size()); },
        .seek = [](sf_count_t offset, int whence, void* input) { return kAsInput(input).stream.seek(offset, whence); },
        .read = [](void* buffer, sf_count_t size, void* input) { return kAsInput(input).read(buffer, size); },
        .tell = [](void* input) { return kAsInput(input).stream.seek(0, SEEK_CUR); }};
  }
};

/// Peeks at the first bytes of standard input, and throws if they are an audio file's signature.
SF_VIRTUAL_IO get_stdin_callbacks() {
  std::array<char, 4> signature{};
  const std::string_view start(signature.data(), std::fread(signature.data(), 1, signature.size(), stdin));
  if (start == "RIFF" || start == "fLaC" || start == "OggS" || start == "FORM" || start == "ID3\3" ||
      start == "ID3\4") {
    throw UnreadableAudioError(
        "it is a whole audio file, and not raw samples. Name the file instead, or strip its header");
  }
  for (const unsigned char byte : std::views::reverse(start))
    std::ignore = std::ungetc(byte, stdin);  // glibc allows unlimited pushback
  return {.get_filelen = [](void*) -> sf_count_t { return SF_COUNT_MAX / 2; },
          .seek = [](sf_count_t offset, int, void*) { return offset; },
          .read = [](void* out, sf_count_t bytes,
                     void*) { return static_cast<sf_count_t>(std::fread(out, 1, bytes, stdin)); },
          .tell = [](void*) -> sf_count_t { return 0; }};
}

class SndfileDecoder : public AudioDecoder {
 public:
  /// `info` describes raw samples, and is empty for a file with a header. Without `input`, reads standard input.
  explicit SndfileDecoder(std::unique_ptr<SndfileInput> input, const SF_INFO& info = {})
      : input_(std::move(input)), info_(info) {
    SF_VIRTUAL_IO callbacks = input_ ? SndfileInput::get_callbacks() : get_stdin_callbacks();
    file_.reset(sf_open_virtual(&callbacks, SFM_READ, &info_, input_.get()));
    if (input_) input_->stream.rethrow_error();
    if (!file_) return;
    samples_.resize(kSndfileBlockFrameCount * info_.channels);
    if ((info_.format & SF_FORMAT_SUBMASK) == SF_FORMAT_PCM_16) int16_samples_.resize(samples_.size());
  }

  [[nodiscard]] bool is_open() const { return file_ != nullptr; }
  [[nodiscard]] const SF_INFO& get_info() const { return info_; }

  /// Returns the description of this file's uncompressed samples without their header.
  [[nodiscard]] SF_INFO get_raw_info() const {
    const bool is_swapped = sf_command(file_.get(), SFC_RAW_DATA_NEEDS_ENDSWAP, nullptr, 0) == SF_TRUE;
    const int order = is_swapped == (std::endian::native == std::endian::little) ? SF_ENDIAN_BIG : SF_ENDIAN_LITTLE;
    return {.samplerate = info_.samplerate,
            .channels = info_.channels,
            .format = SF_FORMAT_RAW | order | (info_.format & SF_FORMAT_SUBMASK)};
  }

  /// Makes the decoder report this duration, and end at an error unless it has read exactly this many frames.
  void set_stated_frame_count(std::optional<int64_t> frame_count) {
    stated_frame_count_ = frame_count;
    ends_at_error_ = true;
  }

  AudioBlock read_block() override {
    if (has_lost_data_) return {};
    const int64_t frame_count = read_frames();
    if (input_) input_->stream.rethrow_error();
    read_frame_count_ += frame_count;
    const bool is_complete = frame_count < kSndfileBlockFrameCount && read_frame_count_ == stated_frame_count_;
    has_lost_data_ = ends_at_error_ && sf_error(file_.get()) != SF_ERR_NO_ERROR && !is_complete;
    if (has_lost_data_) return {};
    return {std::span(samples_).first(frame_count * info_.channels), info_.channels, info_.samplerate};
  }

  [[nodiscard]] DecodeReport get_report() const override {
    return {.header_seconds =
                stated_frame_count_ ? static_cast<double>(*stated_frame_count_) / info_.samplerate : kUnknownDuration,
            .has_lost_data = has_lost_data_};
  }

 private:
  // libsndfile converts through a small buffer of its own, with a system call for each, but reads shorts directly.
  int64_t read_frames() {
    if (int16_samples_.empty()) return sf_readf_float(file_.get(), samples_.data(), kSndfileBlockFrameCount);
    const int64_t frame_count = sf_readf_short(file_.get(), int16_samples_.data(), kSndfileBlockFrameCount);
    cpu::simd_for(frame_count * info_.channels, [in = int16_samples_.data(), out = samples_.data()](int64_t i) {
      out[i] = static_cast<float>(in[i]) / 32768;
    });
    return frame_count;
  }

  std::unique_ptr<SndfileInput> input_;
  SF_INFO info_;
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file_{nullptr, sf_close};
  std::optional<int64_t> stated_frame_count_;
  int64_t read_frame_count_ = 0;
  bool ends_at_error_ = false;
  bool has_lost_data_ = false;
  std::vector<int16_t> int16_samples_;  // empty unless the file has 16 bits
  std::vector<float> samples_;
};

/// Returns null on failure.
std::unique_ptr<SndfileDecoder> try_open_sndfile(const SndfileInput& input, const SF_INFO& info = {}) {
  auto decoder = std::make_unique<SndfileDecoder>(std::make_unique<SndfileInput>(input), info);
  return decoder->is_open() ? std::move(decoder) : nullptr;
}

std::optional<int64_t> get_stated_frame_count(const ContainerLayout& layout, const SF_INFO& info) {
  if (layout.flac_frame_count) return layout.flac_frame_count == 0 ? std::nullopt : layout.flac_frame_count;
  const std::optional<SampleChunk>& chunk = layout.sample_chunk;
  if (!chunk || chunk->stated_bytes == chunk->actual_bytes) {
    return info.frames == SF_COUNT_MAX ? std::nullopt : std::optional(info.frames);
  }
  const int frame_bytes = get_sample_bytes(info) * info.channels;
  if (!chunk->stated_bytes) return std::nullopt;
  if (frame_bytes > 0) return *chunk->stated_bytes / frame_bytes;
  const double stated_ratio = static_cast<double>(*chunk->stated_bytes) / static_cast<double>(chunk->actual_bytes + 1);
  return std::llround(stated_ratio * static_cast<double>(info.frames));
}

}  // namespace

std::unique_ptr<AudioDecoder> open_sndfile_decoder(const ByteStream& stream, const ContainerLayout& layout) {
  auto decoder = layout.needs_ffmpeg ? nullptr : try_open_sndfile({stream, layout.flac_frame_count.has_value()});
  if (!decoder) return nullptr;
  const std::optional<int64_t> stated_frame_count = get_stated_frame_count(layout, decoder->get_info());
  const std::optional<SampleChunk>& chunk = layout.sample_chunk;
  if (chunk && chunk->stated_bytes != chunk->actual_bytes) {
    if (get_sample_bytes(decoder->get_info()) > 0) {
      decoder = try_open_sndfile({stream.slice(chunk->offset, chunk->actual_bytes)}, decoder->get_raw_info());
    } else if (chunk->stated_bytes.value_or(SIZE_MAX) < chunk->actual_bytes) {
      return nullptr;
    }
  }
  if (decoder) decoder->set_stated_frame_count(stated_frame_count);
  return decoder;
}

std::unique_ptr<AudioDecoder> open_version1_decoder(const ByteStream& stream) {
  const ByteStream untagged = stream.slice(skip_tags(stream, 0));
  auto decoder = try_open_sndfile({stream});  // an MP3's estimated length, where decoding stops, counts its tags
  if (!decoder) decoder = try_open_sndfile({untagged});
  if (!decoder && to_lower(stream.get_path().extension().native()) == ".mp3") {
    // Given a path with this extension, as in version 1, libsndfile skips whatever precedes the first frame.
    decoder = try_open_sndfile({untagged.slice(find_mpeg_sync(untagged))});
  }
  if (!decoder) throw UnreadableAudioError("not readable as audio by libsndfile");
  return decoder;
}

std::unique_ptr<AudioDecoder> open_stdin_decoder(const RawPcmFormat& format) {
  const std::map<std::string, int> encodings = {
      {"s16", SF_FORMAT_PCM_16}, {"s24", SF_FORMAT_PCM_24}, {"s32", SF_FORMAT_PCM_32}, {"f32", SF_FORMAT_FLOAT}};
  const SF_INFO info{.samplerate = format.sample_rate,
                     .channels = format.channel_count,
                     .format = SF_FORMAT_RAW | SF_ENDIAN_LITTLE | encodings.at(format.encoding)};
  auto decoder = std::make_unique<SndfileDecoder>(nullptr, info);
  if (!decoder->is_open()) throw UnreadableAudioError(sf_strerror(nullptr));
  return decoder;
}

}  // namespace sed
