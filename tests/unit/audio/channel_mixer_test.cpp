#include "support/audio.h"

namespace sed {
namespace {

class ChannelMixerTest : public testing::Test {
 protected:
  [[nodiscard]] DecodedAudio write_and_decode(const std::vector<std::vector<float>>& channels,
                                              const AudioReadOptions& options = {}) const {
    write_channels(directory / "a.wav", channels);
    return decode_audio(directory / "a.wav", options);
  }

  void expect_mono_signal(const DecodedAudio& audio) const {
    for (size_t i = 0; i < signal.size(); ++i) ASSERT_NEAR(audio.samples.at(i), signal[i], 1e-4) << i;
  }

  TemporaryDirectory directory;
  std::vector<float> signal = make_tone(440, 1, 2, 3);
  std::vector<float> silence = scale_samples(signal, 0);
};

TEST_F(ChannelMixerTest, InvertsChannelsInOppositePhase) {
  const std::vector<float> inverted = scale_samples(signal, -1);
  expect_mono_signal(write_and_decode({signal, inverted}));
  expect_mono_signal(write_and_decode({signal, inverted, inverted, signal}));
}

TEST_F(ChannelMixerTest, ExcludesSilentChannels) {
  const std::vector<float> noise_floor = scale_samples(make_tone(440, 0, 0, 3, 16'000, RngKey(1)), 0.02F);
  expect_mono_signal(write_and_decode({silence, signal}));
  expect_mono_signal(write_and_decode(
      {silence, noise_floor, silence, signal, std::vector(signal.size(), 0.5F), silence, silence, signal}));
}

TEST_F(ChannelMixerTest, AveragesInPhaseChannelsLikeDecoderVersion1) {
  const std::vector<float> other_signal = make_tone(1000, 0.5, 3, 3, 16'000, RngKey(1));
  std::vector<float> delayed_signal = other_signal;
  std::fill_n(delayed_signal.begin(), 20'000, 0);
  for (const std::vector<std::vector<float>>& channels :
       {std::vector{signal, other_signal},
        {signal, delayed_signal},
        {signal, other_signal, signal, silence, other_signal, delayed_signal},
        {silence, silence}}) {
    EXPECT_EQ(write_and_decode(channels).content_hash, write_and_decode(channels, {.decoder_version = 1}).content_hash)
        << channels.size();
  }
}

TEST_F(ChannelMixerTest, SelectsRequestedChannel) {
  const std::vector<float> other_signal = make_tone(1000, 0, 3, 3);
  expect_mono_signal(write_and_decode({other_signal, signal, other_signal}, {.channel = 2}));
  EXPECT_EQ(capture_input_error([&] { std::ignore = write_and_decode({signal, other_signal}, {.channel = 3}); }),
            "channel 3 was chosen, but it has only 2");
}

}  // namespace
}  // namespace sed
