#include "support/corpus.h"

#include <sndfile.hh>

#include <cmath>
#include <numbers>

#include "annotations/event_writer.h"
#include "data/sources.h"

namespace sed {
namespace {

constexpr std::string_view kTinyConfig = R"(
features.clip_seconds = 2
model = { width = 16, dropout = 0.2, gru_relu = false }
batch = { strong = 3, weak = 2, unlabelled = 2 }
stage1 = { epochs = 3, steps_per_epoch = 4, ramp_epochs = 1, learning_rate = 0.005, teacher_noise = "snr" }
stage2 = { folds = 2, betas = [0.7, 1.0], epochs = 2, steps_per_epoch = 3 }
ensemble.compare_stage1 = false
)";

void write_tiny_dataset(const fs::path& data_directory, const std::string& relative_path, DatasetRole role,
                        int clip_count) {
  std::string table = role == DatasetRole::kWeak ? "filename\tevent_labels\n" : kStrongHeader;
  for (int i = 0; i < clip_count; ++i) {
    const RngKey key = RngKey(0) / relative_path / i;
    const std::string name = format_string("{}{:02}.wav", get_role_name(role), i);
    const double midpoint_seconds = (key / "middle").uniform(0.1, 1.9);
    const Event event{std::max(midpoint_seconds - 0.5, 0.0), std::min(midpoint_seconds + 0.5, 2.0),
                      i % 2 == 0 ? "high" : "low"};
    write_audio(data_directory / "audio" / relative_path / name,
                make_tone(i % 2 == 0 ? 3000 : 400, event.onset_seconds, event.offset_seconds, 2, 16'000, key), 16'000);
    if (role == DatasetRole::kWeak) {
      table += format_string("{}\t{}\n", name, event.label);
    } else {
      table +=
          role == DatasetRole::kUnlabelled ? name + '\n' : EventWriter(EventFormat::kDcase).format_rows(name, {event});
    }
  }
  write_file(data_directory / "metadata" / (relative_path + ".tsv"), table);
}

}  // namespace

std::vector<float> make_tone(double frequency_hertz, double onset_seconds, double offset_seconds,
                             double duration_seconds, int sample_rate, RngKey key) {
  std::vector<float> samples(std::lround(duration_seconds * sample_rate));
  for (int i = 0; i < std::ssize(samples); ++i) {
    const double time_seconds = static_cast<double>(i) / sample_rate;
    const double amplitude = time_seconds >= onset_seconds && time_seconds < offset_seconds ? 0.3 : 0;
    samples[i] = static_cast<float>(amplitude * std::sin(2 * std::numbers::pi * frequency_hertz * time_seconds) +
                                    (key / i).uniform(-0.003, 0.003));
  }
  return samples;
}

void write_audio(const fs::path& path, const std::vector<float>& samples, int sample_rate, int channel_count,
                 const std::string& encoding) {
  const std::map<std::string, int> sndfile_formats = {
      {".wav", SF_FORMAT_WAV},          {".WAV", SF_FORMAT_WAV},    {".flac", SF_FORMAT_FLAC},
      {".ogg", SF_FORMAT_OGG},          {".mp3", SF_FORMAT_MPEG},   {".aiff", SF_FORMAT_AIFF},
      {"8", SF_FORMAT_PCM_U8},          {"16", SF_FORMAT_PCM_16},   {"24", SF_FORMAT_PCM_24},
      {"32", SF_FORMAT_PCM_32},         {"float", SF_FORMAT_FLOAT}, {"vorbis", SF_FORMAT_VORBIS},
      {"mp3", SF_FORMAT_MPEG_LAYER_III}};
  std::vector<float> interleaved;
  for (const float sample : samples) interleaved.insert(interleaved.end(), channel_count, sample);
  ensure_directory(path.parent_path());
  SndfileHandle file(path.c_str(), SFM_WRITE, sndfile_formats.at(path.extension()) | sndfile_formats.at(encoding),
                     channel_count, sample_rate);
  if (!file || file.write(interleaved.data(), std::ssize(interleaved)) != std::ssize(interleaved))
    throw std::runtime_error(file.strError());
}

TinyCorpus::TinyCorpus() {
  write_tiny_dataset(get_data_directory(), "train/synthetic", DatasetRole::kStrong, 20);
  write_tiny_dataset(get_data_directory(), "train/weak", DatasetRole::kWeak, 6);
  write_tiny_dataset(get_data_directory(), "train/unlabel_in_domain", DatasetRole::kUnlabelled, 7);
  write_tiny_dataset(get_data_directory(), "validation/validation", DatasetRole::kTest, 10);
  write_file(get_output_path("tiny.toml"), kTinyConfig);
}

void TinyCorpus::add_test_dataset(const std::string& relative_path, int clip_count) const {
  write_tiny_dataset(get_data_directory(), relative_path, DatasetRole::kTest, clip_count);
}

StringList TinyCorpus::make_command(int rank_count, const std::string& subcommand, const std::string& run_name,
                                    const StringList& overrides) const {
  StringList arguments = make_program_command("sed_dist", rank_count) +
                         StringList{subcommand,           "--config", get_output_path("tiny.toml"), "--data",
                                    get_data_directory(), "--out",    get_output_path(run_name)};
  for (const std::string& assignment : overrides) arguments.insert(arguments.end(), {"--set", assignment});
  return arguments;
}

}  // namespace sed
