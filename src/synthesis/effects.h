#pragma once

#include <span>
#include <vector>

#include "base/random.h"

namespace sed {

using Samples = std::vector<float>;

double compute_rms(std::span<const float> samples);

/// Splits `samples` at silences, and returns the segments with their DC offset removed. Silence is more than
/// `silence_depth_db` below the loudest 10 ms frame, and lasts at least 1 s or lies at either end. Segments shorter
/// than 20 ms are dropped.
std::vector<Samples> split_on_silence(std::span<const float> samples, int64_t sample_rate, double silence_depth_db);

/// Resamples `samples` to play `speed` times as fast, which also scales the pitch.
Samples change_speed(std::span<const float> samples, double speed);

/// Convolves `samples` in place with a synthetic room impulse response that decays by 60 dB over `decay_samples`.
/// `reverb_energy` is the energy of the reverberation relative to the direct sound.
void apply_reverberation(Samples& samples, int64_t decay_samples, double reverb_energy, RngKey key);

}  // namespace sed
