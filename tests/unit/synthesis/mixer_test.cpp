#include "synthesis/mixer.h"

#include <ATen/ATen.h>

#include <numbers>

#include "support/support.h"

namespace sed {
namespace {

constexpr int kMixerSampleRate = 16'000;

Samples make_sine_wave(double hertz, double seconds) {
  Samples samples(std::llround(seconds * kMixerSampleRate));
  for (int i = 0; i < std::ssize(samples); ++i)
    samples[i] = static_cast<float>(std::sin(2 * std::numbers::pi * hertz * i / kMixerSampleRate));
  return samples;
}

at::Tensor slice_by_seconds(const Samples& samples, double start_seconds, double end_seconds) {
  return at::tensor(samples)
      .to(at::kDouble)
      .slice(0, std::llround(start_seconds * kMixerSampleRate), std::llround(end_seconds * kMixerSampleRate));
}

double find_peak_hertz(const at::Tensor& x) {
  return at::fft_rfft(x).abs().argmax().item<double>() * kMixerSampleRate / static_cast<double>(x.numel());
}

/// Returns a bank with one 1 kHz tone and a constant background, so any variation in a mixture comes from events.
SoundBank make_single_tone_bank(double seconds) {
  return {{{"tone", {make_sine_wave(1000, seconds)}}}, {Samples(100, 1)}};
}

TEST(SoundscapeMixer, EventsMatchLabelledTimesLevelAndSpeed) {
  const MixSettings settings{.clip_seconds = 4,
                             .gap_seconds = {0.3, 1},
                             .level_db = {10, 14},
                             .speed = {0.7, 1.4},
                             .reverberation_seconds = {0, 0}};
  std::vector<double> speeds;
  for (int seed = 0; seed < 20; ++seed) {
    const auto [samples, events] = mix_soundscape(make_single_tone_bank(0.5), settings, RngKey(seed));
    ASSERT_EQ(samples.size(), 4 * kMixerSampleRate);
    ASSERT_FALSE(events.empty());
    const at::Tensor mixture = slice_by_seconds(samples, 0, 4);
    EXPECT_LT(mixture.abs().max().item<double>(), 0.9);
    const auto background = std::get<0>(mixture.mode()).item<double>();
    double silence_start_seconds = 0;
    for (const auto& [onset, offset, label] : events) {
      EXPECT_TRUE(slice_by_seconds(samples, silence_start_seconds, onset).eq(background).all().item<bool>());
      silence_start_seconds = offset;
      if (onset == 0 || offset == 4) continue;
      const at::Tensor foreground = slice_by_seconds(samples, onset, offset) / background - 1;
      EXPECT_NEAR(10 * std::log10(foreground.square().mean().item<double>()), 12, 2.01);
      EXPECT_NEAR(find_peak_hertz(foreground) / 1000, speeds.emplace_back(0.5 / (offset - onset)), 0.005);
    }
    EXPECT_TRUE(slice_by_seconds(samples, silence_start_seconds, 4).eq(background).all().item<bool>());
  }
  EXPECT_NEAR(std::ranges::min(speeds), 0.75, 0.051);
  EXPECT_NEAR(std::ranges::max(speeds), 1.35, 0.051);
}

TEST(SoundscapeMixer, AcceptsForegroundsOfAnyDuration) {
  for (const double seconds : {0.0002, 0.05, 30.0}) {
    for (int seed = 0; seed < 10; ++seed) {
      const auto [samples, events] = mix_soundscape(make_single_tone_bank(seconds), {.clip_seconds = 1}, RngKey(seed));
      EXPECT_TRUE(at::tensor(samples).abs().lt(1).all().item<bool>());
      ASSERT_FALSE(events.empty()) << seconds;
      for (const Event& event : events) {
        EXPECT_TRUE(0 <= event.onset_seconds && event.onset_seconds < event.offset_seconds && event.offset_seconds <= 1)
            << event;
      }
    }
  }
}

TEST(SoundscapeMixer, FirstOnsetIsWithinMaximumGap) {
  for (int seed = 0; seed < 5; ++seed)
    EXPECT_LT(mix_soundscape(make_single_tone_bank(1), {.clip_seconds = 60}, RngKey(seed)).events.at(0).onset_seconds,
              8.001);
}

TEST(SoundscapeMixer, ClassCountCoversRequestedRange) {
  SoundBank bank = make_single_tone_bank(0.1);
  for (const char* label : {"a", "b", "c"}) bank.foregrounds[label] = bank.foregrounds["tone"];
  std::set<size_t> class_counts;
  for (int seed = 0; seed < 40; ++seed) {
    std::set<std::string> labels;
    for (const Event& event : mix_soundscape(bank, {.clip_seconds = 1, .class_count = {0, 2}}, RngKey(seed)).events)
      labels.insert(event.label);
    class_counts.insert(labels.size());
  }
  EXPECT_THAT(class_counts, ElementsAre(0, 1, 2));
}

TEST(AudioEffects, ReverberationIsConvolutionWith60DecibelDecay) {
  constexpr int kTapCount = 1000;
  Samples response(kTapCount);
  response[0] = 1;
  apply_reverberation(response, kTapCount, 0.5, RngKey(1));
  const at::Tensor taps = at::tensor(response).to(at::kDouble);
  const auto compute_energy = [&](int first, int end) {
    return taps.slice(0, first, end).square().sum().item<double>();
  };
  EXPECT_NEAR(response[0], 1, 1e-5);
  EXPECT_NEAR(compute_energy(1, kTapCount), 0.5, 1e-4);
  EXPECT_NEAR(10 * std::log10(compute_energy(1, 501) / compute_energy(500, kTapCount)), 30, 2);

  at::manual_seed(0);
  const at::Tensor dry = at::randn({10'001});
  Samples wet(dry.data_ptr<float>(), dry.data_ptr<float>() + dry.numel());
  apply_reverberation(wet, kTapCount, 0.5, RngKey(1));
  const at::Tensor expected =
      at::constant_pad_nd(dry.to(at::kDouble), {kTapCount - 1, 0}).unfold(0, kTapCount, 1).mv(taps.flip(0));
  EXPECT_LT(compute_max_abs_difference(at::tensor(wet).to(at::kDouble), expected), 1e-4);
}

TEST(AudioEffects, SplitsOnSilenceDespiteDcOffset) {
  Samples samples = make_sine_wave(1000, 6);
  for (int i = 0; i < std::ssize(samples); ++i) {
    const int block_index = i / 160;
    const bool is_active = (block_index >= 20 && block_index < 30) || (block_index >= 100 && block_index < 150) ||
                           (block_index >= 300 && block_index < 320) || block_index == 500;
    samples[i] = 0.3F + samples[i] * (is_active ? 0.1F : 0.0005F);
  }
  const std::vector<Samples> segments = split_on_silence(samples, kMixerSampleRate, 40);
  ASSERT_THAT(segments, ElementsAre(testing::SizeIs(130 * 160), testing::SizeIs(20 * 160)));
  EXPECT_LT(compute_max_abs_difference(at::tensor(segments[1]), at::tensor(make_sine_wave(1000, 0.2)) * 0.1), 1e-5);
  EXPECT_EQ(split_on_silence(samples, kMixerSampleRate, 90).at(0).size(), samples.size());
  EXPECT_TRUE(split_on_silence(Samples(kMixerSampleRate, 0.1F), kMixerSampleRate, 40).empty());
}

}  // namespace
}  // namespace sed
