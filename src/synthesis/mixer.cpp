#include "synthesis/mixer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/cpu/simd.h"

namespace sed {
namespace {

constexpr double kMinCroppedEventSeconds = 0.25;  // minimum duration of an event cropped by a clip boundary
constexpr double kFadeSeconds = 0.005;            // avoids a click at each end of an event

double sample_uniform(RngKey key, const std::pair<double, double>& range) {
  return key.uniform(range.first, range.second);
}

int64_t sample_index(RngKey key, int64_t count) {
  return static_cast<int64_t>(key.bits() % static_cast<uint64_t>(count));
}

const Samples& sample_recording(const std::vector<Samples>& recordings, RngKey key) {
  return recordings[sample_index(key, std::ssize(recordings))];
}

double db_to_amplitude(double decibels) { return std::pow(10, decibels / 20); }

/// Returns the gain that scales `samples` to `target_rms`, or 0 if `samples` is digital silence.
float compute_gain(std::span<const float> samples, double target_rms) {
  const double rms = compute_rms(samples);
  return rms > 1e-20 ? static_cast<float>(target_rms / rms) : 0;
}

void add_scaled(std::span<const float> sound, float gain, std::span<float> destination) {
  cpu::simd_for(std::ssize(sound), [=](int64_t i) { destination[i] += gain * sound[i]; });
}

class Mixer {
 public:
  explicit Mixer(const MixSettings& settings)
      : settings_(settings), clip_{Samples(seconds_to_samples(settings.clip_seconds))} {}

  /// Adds a sequence of events of class `label`. The first and last may be cropped by the clip boundaries.
  void add_events(const std::string& label, const std::vector<Samples>& recordings, RngKey key) {
    const int64_t min_event_samples = seconds_to_samples(kMinCroppedEventSeconds);
    const double max_onset_seconds = std::min(0.7 * settings_.clip_seconds, settings_.gap_seconds.second);
    int64_t onset_sample = seconds_to_samples((key / "onset").uniform(-max_onset_seconds / 7, max_onset_seconds));
    for (int64_t event_index = 0; onset_sample + min_event_samples <= get_clip_length(); ++event_index) {
      const RngKey event_key = key / event_index;
      const Samples sound = render_event(sample_recording(recordings, event_key / "recording"), event_key);
      if (onset_sample + std::ssize(sound) < min_event_samples) onset_sample = std::max<int64_t>(onset_sample, 0);
      insert_event(sound, onset_sample, label,
                   db_to_amplitude(sample_uniform(event_key / "level", settings_.level_db)));
      onset_sample +=
          std::ssize(sound) +
          std::max<int64_t>(seconds_to_samples(sample_uniform(event_key / "gap", settings_.gap_seconds)), 1);
    }
  }

  /// The reverberation's energy is proportional to its decay time, as in a real room.
  void add_reverberation(RngKey key) {
    constexpr double kSecondsAtEqualEnergy = 0.6;
    const double seconds = sample_uniform(key, settings_.reverberation_seconds);
    apply_reverberation(clip_.samples, seconds_to_samples(seconds), seconds / kSecondsAtEqualEnergy, key);
  }

  /// Adds `recording` from a random offset, at an RMS of 1. It is looped if it is shorter than the clip.
  void add_background(const Samples& recording, RngKey key) {
    const int64_t recording_length = std::ssize(recording);
    const int64_t clip_length = get_clip_length();
    const int64_t offset_count =
        recording_length >= clip_length ? recording_length - clip_length + 1 : recording_length;
    Samples background;
    background.reserve(clip_length);
    for (int64_t offset = sample_index(key, offset_count); std::ssize(background) < clip_length; offset = 0) {
      const int64_t sample_count = std::min(recording_length - offset, clip_length - std::ssize(background));
      background.insert(background.end(), recording.begin() + offset, recording.begin() + offset + sample_count);
    }
    add_scaled(background, compute_gain(background, 1), clip_.samples);
  }

  Soundscape finalize_clip(RngKey key) {
    const float peak = std::transform_reduce(
        clip_.samples.begin(), clip_.samples.end(), 1e-20F, [](float a, float b) { return std::max(a, b); },
        [](float sample) { return std::abs(sample); });
    const auto gain = static_cast<float>(db_to_amplitude(key.uniform(-12, -1)) / peak);
    for (float& sample : clip_.samples) sample *= gain;
    std::ranges::sort(clip_.events);
    return std::move(clip_);
  }

 private:
  [[nodiscard]] double get_sample_rate() const { return static_cast<double>(settings_.sample_rate); }
  [[nodiscard]] int64_t seconds_to_samples(double seconds) const { return std::llround(seconds * get_sample_rate()); }
  [[nodiscard]] int64_t get_clip_length() const { return std::ssize(clip_.samples); }

  /// Returns `recording` at a random speed, faded in and out. If it would be longer than a clip, a random excerpt of
  /// the clip's duration is used.
  [[nodiscard]] Samples render_event(std::span<const float> recording, RngKey key) const {
    const double speed = sample_uniform(key / "speed", settings_.speed);
    const int64_t sample_count = std::min(std::ssize(recording), seconds_to_samples(settings_.clip_seconds * speed));
    const auto excerpt =
        recording.subspan(sample_index(key / "part", std::ssize(recording) - sample_count + 1), sample_count);
    Samples sound = change_speed(excerpt, speed);
    const int64_t fade_samples = std::min(seconds_to_samples(kFadeSeconds), std::ssize(sound) / 2);
    for (int64_t i = 0; i < fade_samples; ++i) {
      const float weight = static_cast<float>(i + 1) / static_cast<float>(fade_samples + 1);
      sound[i] *= weight;
      sound[sound.size() - 1 - i] *= weight;
    }
    return sound;
  }

  void insert_event(std::span<const float> sound, int64_t onset_sample, const std::string& label, double target_rms) {
    const int64_t start_sample = std::max<int64_t>(onset_sample, 0);
    const int64_t end_sample = std::min(onset_sample + std::ssize(sound), get_clip_length());
    if (end_sample <= start_sample) return;
    add_scaled(sound.subspan(start_sample - onset_sample, end_sample - start_sample), compute_gain(sound, target_rms),
               std::span(clip_.samples).subspan(start_sample));
    clip_.events.emplace_back(static_cast<double>(start_sample) / get_sample_rate(),
                              static_cast<double>(end_sample) / get_sample_rate(), label);
  }

  MixSettings settings_;
  Soundscape clip_;
};

}  // namespace

Soundscape mix_soundscape(const SoundBank& bank, const MixSettings& settings, RngKey key) {
  const auto [min_class_count, max_class_count] = settings.class_count;
  const int64_t available_class_count = std::ssize(bank.foregrounds);
  const int64_t class_count = std::min(
      min_class_count + sample_index(key / "count", max_class_count - min_class_count + 1), available_class_count);
  Mixer mixer(settings);
  for (int64_t i = 0; i < class_count; ++i) {
    const auto& [label, recordings] =
        *std::next(bank.foregrounds.begin(), (key / "classes").permute_index(i, available_class_count));
    mixer.add_events(label, recordings, key / "events" / i);
  }
  mixer.add_reverberation(key / "room");
  mixer.add_background(sample_recording(bank.backgrounds, key / "background"), key / "part");
  return mixer.finalize_clip(key / "peak");
}

}  // namespace sed
