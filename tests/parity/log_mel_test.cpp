#include "features/log_mel.h"

#include <cmath>
#include <numbers>

#include "audio/clip_reader.h"
#include "serialization/safetensors.h"
#include "support/corpus.h"

namespace sed {
namespace {

/// Writes decaying bursts of a harmonic sweep over low-pass noise. `seed` determines the duration, level and spectrum.
fs::path write_synthetic_recording(const TemporaryDirectory& directory, int seed, int sample_rate) {
  const RngKey key(seed);
  const double gain = std::pow(10, (key / "gain").uniform(-2, -0.5));
  const double start_hertz = (key / "frequency").uniform(80, 900);
  const double sweep_hertz_per_second = (key / "sweep").uniform(0, 100);
  const double burst_seconds = (key / "burst").uniform(0.2, 2);
  const double noise_pole = (key / "pole").uniform(0, 0.9);
  const RngKey noise_key = key / "noise";
  std::vector<float> samples(std::lround((key / "duration").uniform(1, 10) * sample_rate));
  double noise = 0;
  for (int index = 0; index < std::ssize(samples); ++index) {
    const double seconds = static_cast<double>(index) / sample_rate;
    const double phase = 2 * std::numbers::pi * (start_hertz + sweep_hertz_per_second * seconds / 2) * seconds;
    const double envelope = std::exp(-8 * std::fmod(seconds, burst_seconds));
    noise = noise_pole * noise + (noise_key / index).uniform(-0.05, 0.05);
    samples[index] = static_cast<float>(
        gain * (envelope * (std::sin(phase) + std::sin(2 * phase) / 2 + std::sin(5 * phase) / 4) + noise));
  }
  fs::path path = directory / format_string("{}.wav", seed);
  write_audio(path, samples, sample_rate);
  return path;
}

TEST(LogMelParity, MatchesLibrosa) {
  const TemporaryDirectory directory;
  write_audio(directory / "stereo.wav", make_tone(5000, 1, 6, 10, 44'100), 44'100, 2);
  write_audio(directory / "short.wav", make_tone(200, 0, 1, 0.05), 16'000);
  StringList paths = {directory / "stereo.wav", directory / "short.wav"};
  for (const int sample_rate : {8'000, 16'000, 16'000, 16'000, 22'050, 44'100, 48'000})
    paths.push_back(write_synthetic_recording(directory, static_cast<int>(paths.size()), sample_rate));
  run_oracle(StringList{"log_mels", directory / "expected"} + paths);
  const NamedTensors expected = read_safetensors(directory / "expected").tensors;

  const std::map<std::string, FeatureSettings> settings_by_name = {
      {"slaney", {}},
      {"htk", {.hop_samples = 256, .mel_scale = "htk"}},
      {"dcase2019_baseline", {.sample_rate = 44'100, .hop_samples = 511, .bands = 64}}};
  for (const auto& [name, settings] : settings_by_name) {
    double max_error = 0;
    for (int i = 0; i < std::ssize(paths); ++i) {
      std::vector<float> clip(settings.get_clip_sample_count());
      ASSERT_TRUE(ClipReader(paths[i], settings).read_clip(clip));
      max_error = std::max(max_error, compute_max_abs_difference(LogMel(settings)(clip), expected.at(name)[i]));
    }
    expect_within_tolerance("decibels, " + name, max_error, 0.01);
  }
}

TEST(LogMelParity, MatchesTorchaudioKaldiFilterbank) {
  const TemporaryDirectory directory;
  const StringList paths = {write_synthetic_recording(directory, 0, 16'000),
                            write_synthetic_recording(directory, 1, 16'000)};
  run_oracle(StringList{"kaldi_filterbanks", directory / "expected"} + paths);
  const FeatureSettings settings{.window_samples = 400, .hop_samples = 160, .mel_scale = "kaldi"};
  for (int i = 0; i < std::ssize(paths); ++i) {
    std::vector<float> clip(settings.get_clip_sample_count());
    ASSERT_TRUE(ClipReader(paths[i], settings).read_clip(clip));
    expect_within_tolerance("decibels",
                            compute_max_abs_difference(LogMel(settings)(clip),
                                                       read_safetensors(directory / "expected").tensors.at("kaldi")[i]),
                            0.01);
  }
}

}  // namespace
}  // namespace sed
