#include "audio/clip_reader.h"

#include "audio/audio_files.h"
#include "support/audio.h"

namespace sed {
namespace {

constexpr int kReaderSampleRate = 16'000;

TEST(ClipReader, DecodesEveryEncodingToSameSamples) {
  struct FileCase {
    std::string name, encoding;
    int sample_rate, channel_count;
  };
  const TemporaryDirectory directory;
  const std::vector<float> expected = make_tone(440, 0, 3, 2.5);
  for (const auto& [name, encoding, sample_rate, channel_count] : std::vector<FileCase>{{"a.wav", "16", 16'000, 1},
                                                                                        {"b.wav", "8", 8000, 2},
                                                                                        {"c.WAV", "float", 192'000, 1},
                                                                                        {"d.wav", "32", 22'050, 8},
                                                                                        {"e, é.flac", "24", 44'100, 2},
                                                                                        {"f.aiff", "16", 48'000, 1},
                                                                                        {"g.ogg", "vorbis", 44'100, 2},
                                                                                        {"h.mp3", "mp3", 44'100, 2}}) {
    write_audio(directory / name, make_tone(440, 0, 3, 2.5, sample_rate), sample_rate, channel_count, encoding);
    const DecodedAudio audio = decode_audio(directory / name);
    ASSERT_EQ(audio.samples.size(), 3 * kReaderSampleRate) << name;
    EXPECT_NEAR(audio.duration_seconds, 2.5, 1e-9) << name;
    for (int i = 500; i < 39'500; ++i) ASSERT_NEAR(audio.samples[i], expected[i], 0.03) << name << " at " << i;
    EXPECT_NE(audio.samples[39'999], 0) << name;
    EXPECT_EQ(audio.samples[40'000], 0) << name;
  }
}

TEST(ClipReader, DropsShortRemainderButKeepsShortFile) {
  const TemporaryDirectory directory;
  for (const auto& [seconds, clip_count] : std::map<double, size_t>{{0.001, 1}, {1.0, 1}, {1.01, 1}, {1.1, 2}}) {
    write_audio(directory / "a.wav", make_tone(440, 0, 9, seconds), kReaderSampleRate);
    EXPECT_EQ(decode_audio(directory / "a.wav").samples.size(), clip_count * kReaderSampleRate) << seconds;
  }
}

TEST(ClipReader, ErrorsStateWhyFileIsUnreadable) {
  const TemporaryDirectory directory;
  const auto capture_decode_error = [](const fs::path& path) {
    return capture_input_error([&] { decode_audio(path); });
  };
  EXPECT_EQ(capture_decode_error(directory / "none.wav"), "missing");
  EXPECT_THAT(capture_decode_error(directory.create_file("empty.wav", "")), HasSubstr("not readable as audio"));
  EXPECT_THAT(capture_decode_error(directory.create_file("text.wav", "<html>Not found</html>")),
              HasSubstr("not readable as audio"));
  write_audio(directory / "header.wav", {}, kReaderSampleRate);
  EXPECT_THAT(capture_decode_error(directory / "header.wav"), HasSubstr("no samples"));
  write_audio(directory / "nan.wav", {0, NAN, 0}, kReaderSampleRate, 1, "float");
  EXPECT_THAT(capture_decode_error(directory / "nan.wav"), HasSubstr("not finite"));
}

TEST(ClipReader, ReadsWavWithUnknownChunkSizes) {
  const TemporaryDirectory directory;
  write_audio(directory / "a.wav", make_tone(440, 0, 1, 1), kReaderSampleRate);
  std::string bytes = read_file_bytes(directory / "a.wav");
  bytes.replace(4, 4, 4, '\xff').replace(bytes.find("data") + 4, 4, 4, '\xff');
  EXPECT_EQ(decode_audio(directory.create_file("piped.wav", bytes)).duration_seconds, 1);
}

TEST(AudioFiles, ListsAudioAndSkipsHiddenFiles) {
  const TemporaryDirectory directory;
  for (const char* name : {"b.WAV", "sub/a.flac", "._b.WAV", ".DS_Store", ".trash/c.wav", "notes.txt", "b.m4a",
                           "phone.m4a", "video.MOV", "photo.jpg"}) {
    std::ignore = directory.create_file(std::string("in/") + name, "");
  }
  std::ignore = directory.create_file("in/take.001", "RIFF0000WAVEfmt ");
  EXPECT_THAT(list_audio_files(directory / "in"),
              ElementsAre("b.WAV", "phone.m4a", "sub/a.flac", "take.001", "video.MOV"));
}

}  // namespace
}  // namespace sed
