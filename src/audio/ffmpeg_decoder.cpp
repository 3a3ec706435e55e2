#include "audio/ffmpeg_decoder.h"

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libswresample/swresample.h>
}

#include <array>
#include <cmath>
#include <new>
#include <tuple>
#include <vector>

#include "audio/container.h"

namespace sed {
namespace {

// Excludes playlist and script demuxers, whose input could name other files or URLs.
constexpr const char* kAllowedDemuxers =
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dss,dts,eac3,flac,flv,loas,matroska,mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,"
    "nistsphere,ogg,rm,shn,tak,tta,voc,w64,wav,wv";

template <class T, void (*Free)(T**)>
using AvPointer = std::unique_ptr<T, decltype([](T* pointer) { Free(&pointer); })>;

void free_io_context(AVIOContext** context) {
  av_free((*context)->buffer);  // FFmpeg may have replaced the one that it was given
  avio_context_free(context);
}

template <class T>
T* check_allocation(T* pointer) {
  if (pointer == nullptr) throw std::bad_alloc();
  return pointer;
}

/// Finds lost time in a container with timestamps, where they jump ahead of the decoded samples.
class TimestampGapDetector {
 public:
  /// Returns the seconds that are missing before a frame. A jump is ignored unless it is between `min_gap_seconds` and
  /// `max_gap_seconds`.
  double add_frame(double timestamp_seconds, double frame_seconds, double min_gap_seconds, double max_gap_seconds) {
    const double jump_seconds = timestamp_seconds - expected_seconds_.value_or(timestamp_seconds);
    const bool is_jitter = std::abs(jump_seconds) < min_gap_seconds;
    expected_seconds_ = timestamp_seconds - (is_jitter ? jump_seconds : 0) + frame_seconds;
    return jump_seconds >= min_gap_seconds && jump_seconds <= max_gap_seconds ? jump_seconds : 0;
  }

  void add_frame_without_timestamp(double frame_seconds) {
    if (expected_seconds_) *expected_seconds_ += frame_seconds;
  }

 private:
  std::optional<double> expected_seconds_;
};

/// Finds lost time in MP3 and ADTS streams, which have no timestamps, from the bytes between the packets that decode.
/// The result is exact for a constant bit rate, and otherwise an estimate.
class ByteGapDetector {
 public:
  /// Whether `packet` starts in a tag, such as the one between two concatenated files.
  bool is_in_tag(const AVPacket& packet, const ByteStream& stream) {
    const bool is_next_frame = packet.pos == end_offset_ && *packet.data == 0xff;
    if (!is_next_frame) end_offset_ = static_cast<int64_t>(skip_tags(stream, end_offset_));
    if (packet_count_ == 0 || packet.pos >= end_offset_) return false;
    end_offset_ = std::max(end_offset_, packet.pos + packet.size);
    return true;
  }

  /// Takes a packet that has decoded, and returns the number of packets that were lost before it.
  double add_packet(const AVPacket& packet) {
    const std::span bytes(packet.data, packet.size);
    const int64_t zero_count = std::ranges::find_if(bytes, std::identity()) - bytes.begin();  // the decoder skips these
    const int64_t lost_bytes = std::max<int64_t>(packet.pos + zero_count - end_offset_, 0);
    const double lost_count =
        byte_count_ == 0 ? 0 : std::round(static_cast<double>(lost_bytes) * packet_count_ / byte_count_);
    last_offset_ = packet.pos;
    end_offset_ = packet.pos + packet.size;
    byte_count_ += static_cast<double>(packet.size - zero_count);
    ++packet_count_;
    return lost_count;
  }

  /// Whether an MP3 stream ends inside the last packet that decoded, or inside a frame that directly follows it.
  [[nodiscard]] bool ends_in_partial_frame(const ByteStream& stream) const {
    return is_truncated_mp3_frame(stream.slice(last_offset_)) || is_truncated_mp3_frame(stream.slice(end_offset_));
  }

 private:
  int64_t last_offset_ = 0;  // of the last packet that decoded
  int64_t end_offset_ = 0;
  double byte_count_ = 0;
  double packet_count_ = 0;
};

class FfmpegDecoder : public AudioDecoder {
 public:
  explicit FfmpegDecoder(ByteStream stream) : stream_(std::move(stream)) {
    open_demuxer();
    const std::string_view format_name = demuxer_->iformat->name;
    if (format_name == "aac") demuxer_->flags |= AVFMT_FLAG_NOPARSE;  // the parser's offsets omit skipped bytes
    const std::vector<double> durations = get_stated_durations();     // before FFmpeg fills in estimates
    check_status(avformat_find_stream_info(demuxer_.get(), nullptr));
    open_codec();
    if (track_->index < std::ssize(durations)) report_.header_seconds = durations[track_->index];
    if (format_name == "mp3" || format_name == "aac") byte_gaps_.emplace();
    if (format_name == "mp3" && report_.header_seconds < 0) read_xing_duration();
  }

  AudioBlock read_block() override {
    while (true) {
      const int status = avcodec_receive_frame(codec_.get(), frame_.get());
      if (status == 0 && frame_->nb_samples > 0) return convert_frame();
      if (status == 0) continue;
      if (is_draining_) return {};
      if (status != AVERROR(EAGAIN)) has_pending_error_ = true;
      if (status == AVERROR(EAGAIN) || ++receive_error_count_ > kMaxReceiveErrorCount) send_packet();
    }
  }

  [[nodiscard]] DecodeReport get_report() const override { return report_; }

 private:
  static constexpr int kMaxReceiveErrorCount = 100;  // for one packet

  void check_status(int status) const {
    stream_.rethrow_error();
    if (status >= 0) return;
    std::array<char, AV_ERROR_MAX_STRING_SIZE> message{};
    av_strerror(status, message.data(), message.size());
    throw UnreadableAudioError(format_string("not readable as audio ({})", message.data()));
  }

  void open_demuxer() {
    constexpr int kBufferBytes = 1 << 16;
    const auto read = [](void* stream, uint8_t* buffer, int size) {
      const size_t byte_count = static_cast<ByteStream*>(stream)->read(buffer, size);
      return byte_count == 0 ? AVERROR_EOF : static_cast<int>(byte_count);
    };
    const auto seek = [](void* opaque, int64_t offset, int whence) {
      auto& stream = *static_cast<ByteStream*>(opaque);
      if ((whence & AVSEEK_SIZE) != 0) return static_cast<int64_t>(stream.get_size());
      return stream.seek(offset, whence & ~AVSEEK_FORCE);
    };
    auto* buffer = static_cast<uint8_t*>(check_allocation(av_malloc(kBufferBytes)));
    io_.reset(check_allocation(avio_alloc_context(buffer, kBufferBytes, 0, &stream_, read, nullptr, seek)));

    AVFormatContext* demuxer = check_allocation(avformat_alloc_context());
    demuxer->pb = io_.get();
    demuxer->io_open = [](AVFormatContext*, AVIOContext**, const char*, int, AVDictionary**) { return AVERROR(EPERM); };
    AVDictionary* options = nullptr;
    av_dict_set(&options, "format_whitelist", kAllowedDemuxers, 0);
    av_dict_set(&options, "protocol_whitelist", "none", 0);
    av_dict_set(&options, "ignore_length", "1", 0);                                     // of a WAV's sample chunk
    const std::string name = "input" + stream_.get_path().extension().string();         // a hint for probing
    const int status = avformat_open_input(&demuxer, name.c_str(), nullptr, &options);  // frees it on failure
    av_dict_free(&options);
    demuxer_.reset(demuxer);
    check_status(status);
  }

  [[nodiscard]] std::span<AVStream*> get_tracks() const { return {demuxer_->streams, demuxer_->nb_streams}; }

  /// Returns each track's duration in seconds. The container's duration applies only if there is no other track.
  [[nodiscard]] std::vector<double> get_stated_durations() const {
    std::vector<double> durations;
    for (const AVStream* track : get_tracks()) {
      double seconds = kUnknownDuration;
      if (demuxer_->nb_streams == 1 && demuxer_->duration > 0) {
        seconds = static_cast<double>(demuxer_->duration) / AV_TIME_BASE;
      }
      if (track->duration > 0) seconds = static_cast<double>(track->duration) * av_q2d(track->time_base);
      durations.push_back(seconds);
    }
    return durations;
  }

  /// FFmpeg discards a Xing header that covers only a part of the file.
  void read_xing_duration() {
    const std::optional<int64_t> frame_count = read_xing_frame_count(stream_);
    const AVCodecParameters& parameters = *track_->codecpar;
    if (frame_count.value_or(0) == 0 || parameters.sample_rate <= 0 || parameters.frame_size <= 0) return;
    report_.header_seconds =
        static_cast<double>(frame_count.value_or(0)) * parameters.frame_size / parameters.sample_rate;
  }

  void open_codec() {
    const AVCodec* codec = nullptr;
    const int index = av_find_best_stream(demuxer_.get(), AVMEDIA_TYPE_AUDIO, -1, -1, &codec, 0);
    if (index == AVERROR_STREAM_NOT_FOUND) throw UnreadableAudioError("not readable as audio (it has no audio track)");
    check_status(index);
    track_ = get_tracks()[index];
    for (AVStream* track : get_tracks()) track->discard = track == track_ ? AVDISCARD_DEFAULT : AVDISCARD_ALL;
    codec_.reset(check_allocation(avcodec_alloc_context3(codec)));
    check_status(avcodec_parameters_to_context(codec_.get(), track_->codecpar));
    codec_->pkt_timebase = track_->time_base;
    // A lossless frame with a wrong checksum is loud noise. Many MP3 encoders write wrong checksums on intact frames.
    const AVCodecDescriptor* descriptor = avcodec_descriptor_get(codec->id);
    if (descriptor != nullptr && (descriptor->props & AV_CODEC_PROP_LOSSLESS) != 0) {
      codec_->err_recognition = AV_EF_CRCCHECK | AV_EF_EXPLODE;
    }
    check_status(avcodec_open2(codec_.get(), codec, nullptr));
  }

  /// Reads the track's next packet, and returns false at the end. Continues after an error if the demuxer has advanced.
  bool read_packet() {
    for (int64_t error_offset = -1;;) {
      av_packet_unref(packet_.get());
      const int status = av_read_frame(demuxer_.get(), packet_.get());
      stream_.rethrow_error();
      if (status == AVERROR_EOF) return false;
      if (status < 0) {
        has_pending_error_ = true;
        const int64_t offset = avio_tell(io_.get());
        if (offset <= std::exchange(error_offset, offset)) return false;
      } else if (packet_->stream_index == track_->index && packet_->size > 0) {
        if (!byte_gaps_ || !byte_gaps_->is_in_tag(*packet_, stream_)) return true;
      }
    }
  }

  void send_packet() {
    receive_error_count_ = 0;
    is_draining_ = !read_packet();
    if (is_draining_) {
      // An error at the end of an MP3 proves nothing: a trailing tag causes one, and a partial frame may cause none.
      report_.is_truncated = codec_->codec_id == AV_CODEC_ID_MP3
                                 ? byte_gaps_ && byte_gaps_->ends_in_partial_frame(stream_)
                                 : has_pending_error_;
      avcodec_send_packet(codec_.get(), nullptr);
    } else if (avcodec_send_packet(codec_.get(), packet_.get()) < 0) {
      has_pending_error_ = true;
    } else if (byte_gaps_) {
      lost_packet_count_ += byte_gaps_->add_packet(*packet_);
    }
  }

  /// Returns the seconds that are missing before `frame_`.
  double measure_gap() {
    constexpr double kMaxGapSeconds = 3600;
    const double frame_seconds = static_cast<double>(frame_->nb_samples) / frame_->sample_rate;
    const bool follows_error = std::exchange(has_pending_error_, false) && position_seconds_ > 0;
    double gap_seconds = 0;
    if (byte_gaps_) {
      gap_seconds = std::min(std::exchange(lost_packet_count_, 0) * frame_seconds, kMaxGapSeconds);
    } else if (frame_->pts == AV_NOPTS_VALUE) {
      timestamp_gaps_.add_frame_without_timestamp(frame_seconds);
    } else {
      // Timestamps are rounded, and Vorbis's are off by up to a frame. A corrupt one could point anywhere.
      const double min_seconds = follows_error ? 0.002 : std::max(0.05, 1024.0 / frame_->sample_rate);
      const double max_seconds = report_.header_seconds > 0 ? report_.header_seconds + 1 - position_seconds_ : INFINITY;
      gap_seconds = timestamp_gaps_.add_frame(static_cast<double>(frame_->pts) * av_q2d(track_->time_base),
                                              frame_seconds, min_seconds, std::min(max_seconds, kMaxGapSeconds));
    }
    report_.has_lost_data |= follows_error || gap_seconds > 0;
    position_seconds_ += gap_seconds + frame_seconds;
    return gap_seconds;
  }

  /// Converts only the sample format, to interleaved floats.
  AudioBlock convert_frame() {
    const int channel_count = frame_->ch_layout.nb_channels;
    const int rate = frame_->sample_rate;
    const std::tuple format(frame_->format, channel_count);
    if (std::exchange(converted_format_, format) != format) {
      const AVChannelLayout layout{.order = AV_CHANNEL_ORDER_UNSPEC, .nb_channels = channel_count};
      SwrContext* converter = nullptr;
      check_status(swr_alloc_set_opts2(&converter, &layout, AV_SAMPLE_FMT_FLT, rate, &layout,
                                       static_cast<AVSampleFormat>(frame_->format), rate, 0, nullptr));
      converter_.reset(converter);
      check_status(swr_init(converter));
    }
    samples_.resize(static_cast<size_t>(frame_->nb_samples) * channel_count);
    auto* output = reinterpret_cast<uint8_t*>(samples_.data());
    check_status(swr_convert(converter_.get(), &output, frame_->nb_samples, frame_->extended_data, frame_->nb_samples));
    return {samples_, channel_count, rate, measure_gap()};
  }

  ByteStream stream_;
  AvPointer<AVIOContext, free_io_context> io_;
  AvPointer<AVFormatContext, avformat_close_input> demuxer_;
  AvPointer<AVCodecContext, avcodec_free_context> codec_;
  AvPointer<SwrContext, swr_free> converter_;
  AvPointer<AVPacket, av_packet_free> packet_{check_allocation(av_packet_alloc())};
  AvPointer<AVFrame, av_frame_free> frame_{check_allocation(av_frame_alloc())};
  AVStream* track_ = nullptr;
  std::tuple<int, int> converted_format_{AV_SAMPLE_FMT_NONE, 0};  // the sample format and the channel count
  std::vector<float> samples_;
  DecodeReport report_;
  std::optional<ByteGapDetector> byte_gaps_;
  TimestampGapDetector timestamp_gaps_;
  double lost_packet_count_ = 0;
  double position_seconds_ = 0;
  int receive_error_count_ = 0;
  bool has_pending_error_ = false;  // since the last frame
  bool is_draining_ = false;
};

}  // namespace
}  // namespace sed

sed::AudioDecoder* sed_open_ffmpeg_decoder(const sed::ByteStream& stream) {
  av_log_set_level(AV_LOG_QUIET);  // FFmpeg has only this process-wide setting
  return new sed::FfmpegDecoder(stream);
}
