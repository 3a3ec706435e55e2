#include <sndfile.hh>

#include <array>
#include <cmath>

#include "support/audio.h"

namespace sed {
namespace {

using testing::IsEmpty;

class FileDecoderTest : public testing::Test {
 protected:
  static constexpr double kOnsetSeconds = 4.5;

  /// Encodes 6 s of audio with a tone that starts at `kOnsetSeconds`, and returns the file's path.
  [[nodiscard]] fs::path encode_tone(const std::string& name, const StringList& options = {}) const {
    write_audio(directory / "source.wav", make_tone(440, kOnsetSeconds, 6, 6), 16'000);
    run_ffmpeg(StringList{"-i", directory / "source.wav"} + options + StringList{directory / name});
    return directory / name;
  }

  [[nodiscard]] DecodedAudio decode_bytes(const std::string& name, const std::string& bytes) const {
    return decode_audio(directory.create_file(name, bytes));
  }

  static double find_onset_seconds(const DecodedAudio& audio) {
    const auto onset = std::ranges::find_if(audio.samples, [](float sample) { return std::abs(sample) > 0.15; });
    return static_cast<double>(onset - audio.samples.begin()) / 16'000;
  }

  static std::string set_size_field(std::string bytes, size_t offset, uint32_t size, bool is_big_endian = false) {
    const std::array value = {is_big_endian ? std::byteswap(size) : size};
    return bytes.replace(offset, 4, as_byte_view(std::span(value)));
  }

  TemporaryDirectory directory;
};

TEST_F(FileDecoderTest, DecodesEveryFormatToSameSamples) {
  const std::map<std::string, StringList> formats = {
      {"8k.wav", {"-ar", "8000"}},
      {"384k.wav", {"-ar", "384000"}},
      {"rf64.wav", {"-rf64", "always"}},
      {"adpcm.wav", {"-c:a", "adpcm_ima_wav"}},
      {"a.w64", {}},
      {"a.caf", {}},
      {"a.aiff", {}},
      {"a.flac", {"-ar", "96000"}},
      {"a.ogg", {"-c:a", "libvorbis"}},
      {"a.oga", {"-c:a", "flac"}},
      {"a.opus", {}},
      {"a.mp3", {"-ar", "44100"}},
      {"a.m4a", {"-ar", "48000"}},
      {"a.wv", {}},
      {"a.webm", {}},
      {"video.mp4", {"-f", "lavfi", "-i", "color=size=16x16:rate=2:duration=9", "-c:v", "mpeg4"}},
      {"video.mkv", {"-f", "lavfi", "-i", "color=size=16x16:rate=2:duration=9", "-c:v", "mpeg4", "-c:a", "flac"}}};
  const std::vector<float> expected = make_tone(440, kOnsetSeconds, 6, 6);
  for (const auto& [name, options] : formats) {
    SCOPED_TRACE(name);
    const DecodedAudio audio = decode_audio(encode_tone(name, options));
    EXPECT_NEAR(audio.duration_seconds, 6, 0.15);
    EXPECT_EQ(audio.warning, "");
    for (size_t i = 80'000; i < 88'000; ++i) ASSERT_NEAR(audio.samples.at(i), expected[i], 0.05) << i;
  }
}

TEST_F(FileDecoderTest, LosslessFormatsMatchDecoderVersion1Hash) {
  const uint64_t expected = decode_audio(encode_tone("a.wav"), {.decoder_version = 1}).content_hash;
  for (const char* name : {"a.wav", "a.flac", "a.aiff", "a.wv"}) {
    EXPECT_EQ(decode_audio(encode_tone(name)).content_hash, expected) << name;
  }
}

TEST_F(FileDecoderTest, Version1MatchesLibsndfileLengthForTaggedMp3) {
  const fs::path path =
      encode_tone("a.mp3", {"-q:a", "2", "-write_xing", "0", "-metadata", "title=" + std::string(2000, 'x')});
  SndfileHandle file(path.c_str());
  std::vector<float> samples(200'000);
  const auto frame_count = static_cast<double>(file.read(samples.data(), std::ssize(samples)));
  EXPECT_LT(frame_count, 6 * 16'000);
  EXPECT_EQ(decode_audio(path, {.decoder_version = 1}).duration_seconds, frame_count / 16'000);
}

TEST_F(FileDecoderTest, ReadsAllSamplesDespiteIncorrectChunkSize) {
  struct Case {
    std::string name, codec, chunk_id;
    uint32_t bytes_per_second;
  };
  for (const auto& [name, codec, chunk_id, bytes_per_second] :
       {Case{"a.wav", "pcm_s16le", "data", 32'000}, Case{"b.wav", "pcm_s24le", "data", 48'000},
        Case{"c.aiff", "pcm_s16be", "SSND", 32'000}}) {
    const std::string bytes = read_file(encode_tone(name, {"-c:a", codec}));
    const uint64_t expected = decode_audio(directory / name).content_hash;
    for (const double stated_seconds : {0.0, 2.0, 5.5, 6.01, 20.0}) {
      SCOPED_TRACE(format_string("{} stating {} s", name, stated_seconds));
      const auto size = static_cast<uint32_t>(stated_seconds * bytes_per_second) + (chunk_id == "SSND" ? 8 : 0);
      const DecodedAudio audio =
          decode_bytes(name, set_size_field(bytes, bytes.find(chunk_id) + 4, size, chunk_id == "SSND"));
      EXPECT_EQ(audio.content_hash, expected);
      const std::string warning = format_string("its header states {:.2f} s, but it holds 6.00 s", stated_seconds);
      EXPECT_EQ(audio.warning, std::abs(stated_seconds - 6) > 1 ? warning : "");
    }
  }
}

TEST_F(FileDecoderTest, ReadsCompressedWavWithStaleHeader) {
  const std::string bytes = read_file(encode_tone("a.wav", {"-c:a", "adpcm_ima_wav"}));
  const DecodedAudio audio = decode_bytes("a.wav", set_size_field(bytes, bytes.find("data") + 4, 8192));
  EXPECT_NEAR(audio.duration_seconds, 6, 0.15);
  EXPECT_THAT(audio.warning, HasSubstr("its header states 1.0"));
}

TEST_F(FileDecoderTest, ReadsRf64AndAuWithStaleHeaders) {
  EXPECT_EQ(decode_bytes("a.wav", set_size_field(read_file(encode_tone("a.wav", {"-rf64", "always"})), 28, 3200))
                .duration_seconds,
            6);
  EXPECT_EQ(decode_bytes("a.au", set_size_field(read_file(encode_tone("a.au")), 8, 3200, true)).duration_seconds, 6);
}

TEST_F(FileDecoderTest, DoesNotReadMetadataOrPaddingAsSamples) {
  const std::string wav = read_file(encode_tone("a.wav"));
  const uint64_t expected = decode_audio(directory / "a.wav").content_hash;
  const std::string id3v1 = "TAG" + std::string(125, 'x');
  for (const std::string& trailer : {set_size_field("guan" + std::string(5004, 'x'), 4, 5000), id3v1,
                                     std::string(128, 'T'), std::string(70'000, '\0')}) {
    EXPECT_EQ(decode_bytes("a.wav", wav + trailer).content_hash, expected) << trailer.size();
  }
  const DecodedAudio flac = decode_bytes("a.flac", read_file(encode_tone("a.flac")) + id3v1);
  EXPECT_EQ(flac.content_hash, expected);
  EXPECT_EQ(flac.warning, "");
}

TEST_F(FileDecoderTest, ReadsFlacWithIncorrectFrameCount) {
  const std::string bytes = read_file(encode_tone("a.flac"));
  const uint64_t expected = decode_audio(directory / "a.flac").content_hash;
  for (const uint32_t stated_seconds : {0, 3, 12}) {
    const DecodedAudio audio = decode_bytes("a.flac", set_size_field(bytes, 22, stated_seconds * 16'000, true));
    EXPECT_EQ(audio.content_hash, expected) << stated_seconds;
    EXPECT_EQ(audio.warning, stated_seconds == 0
                                 ? ""
                                 : format_string("its header states {}.00 s, but it holds 6.00 s", stated_seconds));
  }
}

TEST_F(FileDecoderTest, Mp3DurationsMatchFfmpegCli) {
  const std::string with_header = read_file(encode_tone("a.mp3"));
  const std::string without_header = read_file(encode_tone("b.mp3", {"-q:a", "2", "-write_xing", "0"}));
  for (const std::string& bytes : {with_header, without_header, with_header + with_header}) {
    const DecodedAudio audio = decode_bytes("c.mp3", bytes);
    const size_t frame_count = run_ffmpeg({"-i", directory / "c.mp3", "-f", "u8", "-"}).size();
    EXPECT_NEAR(audio.duration_seconds, static_cast<double>(frame_count) / 16'000, 1e-6);
    EXPECT_THAT(audio.gaps, IsEmpty());
    EXPECT_EQ(audio.warning.starts_with("its header states 6."), audio.duration_seconds > 7) << audio.warning;
  }
}

TEST_F(FileDecoderTest, ReadsConcatenatedFilesOfDifferentRatesAndChannelCounts) {
  for (const auto& [first_name, second_name] : std::map<std::string, std::string>{
           {"a.wav", "b.wav"}, {"a.mp3", "b.mp3"}, {"a.ogg", "b.ogg"}, {"a.opus", "b.ogg"}, {"a.flac", "b.flac"}}) {
    SCOPED_TRACE(first_name);
    const std::string bytes =
        read_file(encode_tone(first_name)) + read_file(encode_tone(second_name, {"-ar", "44100", "-ac", "2"}));
    const DecodedAudio audio = decode_bytes(first_name, bytes);
    ASSERT_NEAR(audio.duration_seconds, 12, 0.15);
    EXPECT_LT(std::ranges::max(std::span(audio.samples).subspan(112'000, 48'000)), 0.05);
    EXPECT_GT(std::ranges::max(std::span(audio.samples).subspan(176'000, 8000)), 0.15);
  }
}

TEST_F(FileDecoderTest, DecodesValidPrefixOfTruncatedFile) {
  for (const std::string name : {"a.wav", "a.aiff", "a.flac", "a.ogg", "a.mp3", "a.m4a", "a.wv"}) {
    SCOPED_TRACE(name);
    const std::string bytes =
        read_file(encode_tone(name, name == "a.m4a" ? StringList{"-movflags", "faststart"} : StringList{}));
    const DecodedAudio audio = decode_bytes(name, bytes.substr(0, bytes.size() * 2 / 3));
    EXPECT_THAT(audio.duration_seconds, AllOf(testing::Gt(2), testing::Lt(5)));
    EXPECT_THAT(audio.warning, HasSubstr(format_string("{:.2f} s", audio.duration_seconds)));
    EXPECT_THAT(audio.gaps, ElementsAre(testing::FieldsAre(audio.duration_seconds, INFINITY)));
  }
}

TEST_F(FileDecoderTest, WarnsOfTruncatedFrameInMp3WithoutXingHeader) {
  const std::string id3v1_tag = "TAG" + std::string(125, ' ');
  for (const auto& [sample_rate, frame_bytes] : {std::pair("48000", 192), {"16000", 288}, {"8000", 576}}) {
    SCOPED_TRACE(sample_rate);
    const std::string bytes = read_file(encode_tone("a.mp3", {"-ar", sample_rate, "-b:a", "64k", "-write_xing", "0"}));
    EXPECT_EQ(decode_bytes("b.mp3", bytes).warning, "");
    EXPECT_EQ(decode_bytes("b.mp3", bytes + id3v1_tag).warning, "");
    for (const int removed_bytes : {1, frame_bytes / 2, frame_bytes - 4}) {
      const std::string truncated = bytes.substr(0, bytes.size() - removed_bytes);
      EXPECT_THAT(decode_bytes("b.mp3", truncated).warning, HasSubstr("it is truncated at")) << removed_bytes;
      EXPECT_EQ(decode_bytes("b.mp3", truncated + id3v1_tag).warning, "") << removed_bytes;
    }
  }
}

TEST_F(FileDecoderTest, PreservesTimestampsAfterCorruptData) {
  for (const std::string name : {"a.flac", "a.ogg", "a.opus", "a.mp3", "a.m4a", "a.wv"}) {
    for (const bool is_zeroed : {true, false}) {
      SCOPED_TRACE(format_string("{}, zeroed: {}", name, is_zeroed));
      std::string bytes = read_file(encode_tone(name));
      for (size_t i = bytes.size() * 35 / 100; i < bytes.size() * 40 / 100; ++i) {
        bytes[i] = static_cast<char>(is_zeroed ? 0 : (RngKey(0) / static_cast<int64_t>(i)).uniform(0, 256) - 128);
      }
      const DecodedAudio audio = decode_bytes(name, bytes);
      EXPECT_NEAR(audio.duration_seconds, 6, 0.1);
      EXPECT_NEAR(find_onset_seconds(audio), kOnsetSeconds, 0.1);
      EXPECT_THAT(audio.warning, HasSubstr("cannot be decoded"));

      double missing_seconds = 0;
      for (const Interval& gap : audio.gaps) missing_seconds += gap.length();
      EXPECT_NEAR(decode_audio(directory / name, {.fills_gaps = false}).duration_seconds,
                  audio.duration_seconds - missing_seconds, 0.01);
    }
  }
}

TEST_F(FileDecoderTest, DoesNotFollowReferencesToOtherFiles) {
  const std::string target = encode_tone("target.mp3");
  const std::string playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\n" + target + "\n#EXT-X-ENDLIST\n";
  for (const auto& [name, text] :
       std::map<std::string, std::string>{{"a.m3u8", playlist}, {"a.wav", "ffconcat version 1.0\nfile target.mp3\n"}}) {
    const fs::path path = directory.create_file(name, text);
    EXPECT_THAT(capture_input_error([&] { decode_audio(path); }), HasSubstr("not readable as audio")) << name;
  }
}

}  // namespace
}  // namespace sed
