#pragma once

#include "base/random.h"
#include "support/support.h"

namespace sed {

/// Returns low-level uniform noise, plus a sine wave from `onset_seconds` to `offset_seconds`.
std::vector<float> make_tone(double frequency_hertz, double onset_seconds, double offset_seconds,
                             double duration_seconds, int sample_rate = 16'000, RngKey key = RngKey(0));

/// Writes `samples` to every channel, in the container that the extension of `path` implies.
/// `encoding` is a PCM bit depth ("8", "16", "24" or "32"), "float", "vorbis" or "mp3".
void write_audio(const fs::path& path, const std::vector<float>& samples, int sample_rate, int channel_count = 1,
                 const std::string& encoding = "16");

/// A temporary corpus of 43 clips of 2 s in DESED's layout, each with a "high" or a "low" tone, and a configuration
/// file for a short training run.
class TinyCorpus {
 public:
  TinyCorpus();

  [[nodiscard]] fs::path get_data_directory() const { return directory_ / "data"; }
  [[nodiscard]] fs::path get_output_path(const std::string& name) const { return directory_ / name; }

  /// Writes strongly labelled clips to audio/`relative_path`/, and their labels to metadata/`relative_path`.tsv.
  void add_test_dataset(const std::string& relative_path, int clip_count) const;

  /// Returns the command line that runs `sed_dist SUBCOMMAND` on this corpus, into `get_output_path(run_name)`.
  /// Each of `overrides` is a "key=value" for --set.
  [[nodiscard]] StringList make_command(int rank_count, const std::string& subcommand, const std::string& run_name,
                                        const StringList& overrides = {}) const;

 private:
  TemporaryDirectory directory_;
};

}  // namespace sed
