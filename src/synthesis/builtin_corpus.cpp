#include "synthesis/builtin_corpus.h"

#include <array>
#include <cmath>
#include <numbers>

#include "base/files.h"
#include "synthesis/corpus_writer.h"

namespace sed {
namespace {

constexpr ClipCounts kBuiltinClipCounts{.strong = 80, .weak = 30, .unlabelled = 50, .validation = 40};
constexpr MixSettings kBuiltinMixSettings{.class_count = {2, 4},
                                          .gap_seconds = {1, 7},
                                          .level_db = {27, 37},
                                          .speed = {1, 1},
                                          .reverberation_seconds = {0, 0}};

double compute_sine(double cycles) { return std::sin(2 * std::numbers::pi * cycles); }

double sum_harmonics(double cycles) {
  return compute_sine(cycles) + compute_sine(2 * cycles) + compute_sine(3 * cycles) + compute_sine(4 * cycles);
}

/// Returns the sample at time `seconds`. `pitch` is in [0, 1] and constant within a recording. `noise` is a sample of
/// white noise.
using WaveformFunction = double (*)(double seconds, double pitch, double noise);

double generate_hiss(double /*seconds*/, double /*pitch*/, double noise) { return noise; }

constexpr std::array<std::pair<const char*, WaveformFunction>, 4> kClassWaveforms = {{
    {"beep", [](double seconds, double pitch, double) { return compute_sine((1400 + 200 * pitch) * seconds); }},
    {"buzz", [](double seconds, double pitch, double) { return sum_harmonics((110 + 30 * pitch) * seconds); }},
    {"chirp", [](double seconds, double pitch,
                 double) { return compute_sine((4000 + 600 * pitch) * seconds + 20 * compute_sine(8 * seconds)); }},
    {"hiss", generate_hiss},
}};

Samples render_waveform(WaveformFunction waveform, double seconds, RngKey key) {
  constexpr auto kSampleRate = static_cast<double>(kBuiltinMixSettings.sample_rate);
  const double pitch = (key / "pitch").uniform();
  Samples samples(static_cast<size_t>(seconds * kSampleRate));
  for (int i = 0; i < std::ssize(samples); ++i)
    samples[i] = static_cast<float>(waveform(i / kSampleRate, pitch, (key / i).uniform(-1, 1)));
  return samples;
}

SoundBank make_builtin_bank(RngKey key) {
  SoundBank bank{.backgrounds = {render_waveform(generate_hiss, 3 * kBuiltinMixSettings.clip_seconds, key)}};
  for (const auto& [label, waveform] : kClassWaveforms) {
    for (int i = 0; i < 20; ++i) {
      const RngKey recording_key = key / label / i;
      bank.foregrounds[label].push_back(render_waveform(waveform, recording_key.uniform(0.7, 2.2), recording_key));
    }
  }
  return bank;
}

}  // namespace

void write_builtin_corpus(const fs::path& root) {
  write_corpus(root, {make_builtin_bank(RngKey(0) / "training"), make_builtin_bank(RngKey(0) / "validation")},
               kBuiltinMixSettings, kBuiltinClipCounts, RngKey(0));
}

// Checks only the table that is written last. Corpora from earlier releases have that table too, and their runs must
// keep using them.
bool has_builtin_corpus(const fs::path& root) { return path_exists(root / "metadata/validation/validation.tsv"); }

}  // namespace sed
