#pragma once

#include <map>
#include <string>

#include "annotations/events.h"
#include "synthesis/effects.h"

namespace sed {

/// The source recordings of one split. No recording is empty or all zeros.
struct SoundBank {
  std::map<std::string, std::vector<Samples>> foregrounds;  // foreground recordings, by class label
  std::vector<Samples> backgrounds;
};

/// The training and validation banks, which share no recording.
struct SoundBanks {
  SoundBank training, validation;
};

/// Each pair is the minimum and maximum of a uniform distribution.
struct MixSettings {
  int64_t sample_rate = 16'000;
  double clip_seconds = 10;
  std::pair<int64_t, int64_t> class_count = {1, 3};            // class count per clip
  std::pair<double, double> gap_seconds = {0.5, 8};            // between events of the same class
  std::pair<double, double> level_db = {6, 24};                // event level relative to the background
  std::pair<double, double> speed = {0.85, 1.15};              // playback speed factor of an event
  std::pair<double, double> reverberation_seconds = {0, 0.3};  // RT60: the time to decay by 60 dB
};

struct Soundscape {
  Samples samples;
  Events events;  // the times exclude reverberation tails
};

Soundscape mix_soundscape(const SoundBank& bank, const MixSettings& settings, RngKey key);

}  // namespace sed
