#include "synthesis/effects.h"

#include <ATen/ops/fft_irfft.h>
#include <ATen/ops/fft_rfft.h>
#include <ATen/ops/zeros.h>
#include <soxr.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>
#include <numeric>

#include "base/error.h"

namespace sed {
namespace {

Samples remove_dc_offset(std::span<const float> samples) {
  const double mean = std::ranges::fold_left(samples, 0.0, std::plus()) / static_cast<double>(samples.size());
  Samples centred(samples.size());
  std::ranges::transform(samples, centred.begin(), [=](float sample) { return sample - static_cast<float>(mean); });
  return centred;
}

/// Returns a unit impulse followed by exponentially decaying noise.
Samples make_impulse_response(int64_t tap_count, double reverb_energy, RngKey key) {
  Samples impulse_response(tap_count);
  const double decay = std::pow(1e-3, 1 / static_cast<double>(tap_count));
  double envelope = 1;
  for (int64_t tap = 1; tap < tap_count; ++tap, envelope *= decay)
    impulse_response[tap] = static_cast<float>(envelope * (key / tap).uniform(-1, 1));
  const auto gain =
      static_cast<float>(std::sqrt(reverb_energy / static_cast<double>(tap_count)) / compute_rms(impulse_response));
  for (float& tap : impulse_response) tap *= gain;
  impulse_response.front() = 1;
  return impulse_response;
}

}  // namespace

double compute_rms(std::span<const float> samples) {
  const double square_sum = std::transform_reduce(samples.begin(), samples.end(), 0.0, std::plus(),
                                                  [](double sample) { return sample * sample; });
  return std::sqrt(square_sum / static_cast<double>(std::max<size_t>(samples.size(), 1)));
}

std::vector<Samples> split_on_silence(std::span<const float> samples, int64_t sample_rate, double silence_depth_db) {
  constexpr size_t kMinSilenceFrameCount = 100;
  constexpr double kSilenceRms = 1e-5;  // a third of the 16-bit quantisation step
  const size_t frame_samples = sample_rate / 100;
  const auto slice_frames = [&](size_t first, size_t end) {
    return samples.first(std::min(end * frame_samples, samples.size())).subspan(first * frame_samples);
  };
  std::vector<double> frame_rms;
  for (size_t i = 0; i * frame_samples < samples.size(); ++i)
    frame_rms.push_back(compute_rms(remove_dc_offset(slice_frames(i, i + 1))));
  const double rms_threshold =
      std::max(frame_rms.empty() ? 0 : std::ranges::max(frame_rms) * std::pow(10, -silence_depth_db / 20), kSilenceRms);

  std::vector<std::pair<size_t, size_t>> frame_ranges;
  for (size_t i = 0; i < frame_rms.size(); ++i) {
    if (frame_rms[i] < rms_threshold) continue;
    if (frame_ranges.empty() || i - frame_ranges.back().second >= kMinSilenceFrameCount)
      frame_ranges.emplace_back(i, i);
    frame_ranges.back().second = i + 1;
  }
  std::vector<Samples> segments;
  for (const auto& [first, end] : frame_ranges) {
    if (slice_frames(first, end).size() >= 2 * frame_samples)
      segments.push_back(remove_dc_offset(slice_frames(first, end)));
  }
  return segments;
}

Samples change_speed(std::span<const float> samples, double speed) {
  if (speed == 1) return {samples.begin(), samples.end()};
  Samples resampled(static_cast<size_t>(static_cast<double>(samples.size()) / speed) + 1);
  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_MQ, 0);
  soxr_error_t error = nullptr;
  const std::unique_ptr<soxr, void (*)(soxr*)> resampler(soxr_create(speed, 1, 1, &error, nullptr, &quality, nullptr),
                                                         soxr_delete);
  // Resamples in chunks that fit in the CPU cache. A null input flushes soxr's internal buffer.
  size_t output_count = 0;
  for (bool is_flushing = false; error == nullptr && !is_flushing;) {
    const std::span chunk = samples.first(std::min<size_t>(samples.size(), 8192));
    samples = samples.subspan(chunk.size());
    is_flushing = chunk.empty();
    size_t chunk_output_count = 0;
    error = soxr_process(resampler.get(), is_flushing ? nullptr : chunk.data(), chunk.size(), nullptr,
                         resampled.data() + output_count, resampled.size() - output_count, &chunk_output_count);
    output_count += chunk_output_count;
  }
  if (error != nullptr)
    throw Error(ExitStatus::kFailure, format_string("cannot resample a sound to change its speed: {}", error));
  resampled.resize(output_count);
  return resampled;
}

// Overlap-add FFT convolution, with each block starting at a non-zero sample. The last row of the FFT batch is the
// impulse response.
void apply_reverberation(Samples& samples, int64_t decay_samples, double reverb_energy, RngKey key) {
  if (decay_samples < 2) return;
  const Samples impulse_response = make_impulse_response(decay_samples, reverb_energy, key);
  const auto fft_size = static_cast<int64_t>(std::bit_ceil(3 * impulse_response.size()));
  const auto get_span = [&](Samples::iterator first, int64_t max_length) {
    return std::span(first, std::min(max_length, samples.end() - first));
  };
  std::vector<std::span<float>> blocks;
  const auto find_nonzero = [&](Samples::iterator from) { return std::find_if(from, samples.end(), std::identity()); };
  for (auto first = find_nonzero(samples.begin()); first != samples.end();
       first = find_nonzero(first + std::ssize(blocks.back())))
    blocks.push_back(get_span(first, fft_size - decay_samples));
  if (blocks.empty()) return;

  const int64_t block_count = std::ssize(blocks);
  const at::Tensor fft_input = at::zeros({block_count + 1, fft_size}, at::kFloat);
  for (int64_t i = 0; i < block_count; ++i) {
    std::ranges::copy(blocks[i], fft_input.data_ptr<float>() + i * fft_size);
    std::ranges::fill(blocks[i], 0);
  }
  std::ranges::copy(impulse_response, fft_input.data_ptr<float>() + block_count * fft_size);
  const at::Tensor spectra = at::fft_rfft(fft_input);
  const at::Tensor convolved = at::fft_irfft(spectra.narrow(0, 0, block_count).mul_(spectra[block_count])).contiguous();
  for (int64_t i = 0; i < block_count; ++i) {
    const std::span destination = get_span(samples.begin() + (blocks[i].data() - samples.data()), fft_size);
    std::ranges::transform(destination, std::span(convolved.data_ptr<float>() + i * fft_size, fft_size),
                           destination.begin(), std::plus());
  }
}

}  // namespace sed
