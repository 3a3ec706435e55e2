#include "support/audio.h"

#include <sndfile.hh>

namespace sed {

DecodedAudio decode_audio(const fs::path& path, const AudioReadOptions& options) {
  ClipReader reader(path, {.clip_seconds = 1}, options);
  std::vector<float> samples;
  for (std::vector<float> clip(16'000); reader.read_clip(clip);) samples.append_range(clip);
  return {samples, reader.get_duration_seconds(), reader.get_content_hash(), reader.get_gaps(), reader.get_warning()};
}

std::string run_ffmpeg(const StringList& arguments) {
  return run_checked(StringList{"ffmpeg", "-v", "error", "-y"} + arguments).stdout_text;
}

void write_channels(const fs::path& path, const std::vector<std::vector<float>>& channels, int sample_rate) {
  std::vector<float> interleaved;
  for (size_t index = 0; index < channels.front().size(); ++index) {
    for (const std::vector<float>& channel : channels) interleaved.push_back(channel[index]);
  }
  ensure_directory(path.parent_path());
  SndfileHandle file(path.c_str(), SFM_WRITE, SF_FORMAT_WAV | SF_FORMAT_PCM_16, static_cast<int>(channels.size()),
                     sample_rate);
  if (file.write(interleaved.data(), std::ssize(interleaved)) != std::ssize(interleaved))
    throw std::runtime_error(file.strError());
}

std::vector<float> scale_samples(std::vector<float> samples, float gain) {
  for (float& sample : samples) sample *= gain;
  return samples;
}

}  // namespace sed
