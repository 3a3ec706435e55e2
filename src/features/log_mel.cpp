#include "features/log_mel.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "ops/cpu/simd.h"

namespace sed {
namespace {

constexpr int64_t kLaneCount = PowerSpectrum::kFrameCount;

// Slaney's mel scale is linear up to 1 kHz (15 mel) and logarithmic above.
constexpr double kBreakHertz = 1000;
constexpr double kBreakMel = 15;
double get_slaney_mels_per_log_hertz() { return 27 / std::log(6.4); }

double hertz_to_mel(double hertz, bool is_htk) {
  if (is_htk) return 2595 * std::log10(1 + hertz / 700);
  if (hertz < kBreakHertz) return hertz * kBreakMel / kBreakHertz;
  return kBreakMel + std::log(hertz / kBreakHertz) * get_slaney_mels_per_log_hertz();
}

double mel_to_hertz(double mel, bool is_htk) {
  if (is_htk) return 700 * (std::pow(10, mel / 2595) - 1);
  if (mel < kBreakMel) return mel * kBreakHertz / kBreakMel;
  return kBreakHertz * std::exp((mel - kBreakMel) / get_slaney_mels_per_log_hertz());
}

/// Reflect-pads `clip` by `padding` samples and interleaves it as [samples, SIMD lanes]. Consecutive lanes start
/// `lane_samples` apart.
std::vector<float> interleave_lanes(std::span<const float> clip, int64_t padding, int64_t lane_samples) {
  std::vector<float> padded(clip.rend() - 1 - padding, clip.rend() - 1);
  padded.reserve(kLaneCount * lane_samples + 2 * padding);
  padded.append_range(clip);
  padded.insert(padded.end(), clip.rbegin() + 1, clip.rbegin() + 1 + padding);
  padded.resize(kLaneCount * lane_samples + 2 * padding);
  std::vector<float> lanes((lane_samples + 2 * padding) * kLaneCount);
  cpu::simd_for(lane_samples + 2 * padding, [=, source = padded.data(), out = lanes.data()](int64_t i) {
    for (int64_t lane = 0; lane < kLaneCount; ++lane) out[i * kLaneCount + lane] = source[lane * lane_samples + i];
  });
  return lanes;
}

}  // namespace

LogMel::LogMel(const FeatureSettings& settings)
    : is_kaldi_(settings.mel_scale == "kaldi"),
      hop_samples_(settings.hop_samples),
      fft_samples_(is_kaldi_ ? static_cast<int64_t>(std::bit_ceil<uint64_t>(settings.window_samples))
                             : settings.window_samples),
      power_spectrum_(fft_samples_) {
  const double window_alpha = is_kaldi_ ? 0.5 : 0.54;  // Hann for Kaldi, otherwise Hamming
  for (int i = 0; i < settings.window_samples; ++i) {
    window_.push_back(window_alpha - (1 - window_alpha) * std::cos(2 * std::numbers::pi * i /
                                                                   static_cast<double>(settings.window_samples - 1)));
  }

  const bool is_htk = settings.mel_scale != "slaney";
  const auto sample_rate = static_cast<double>(settings.sample_rate);
  const double hertz_per_bin = sample_rate / static_cast<double>(fft_samples_);
  const double min_mel = hertz_to_mel(is_kaldi_ ? 20 : 0, is_htk);
  const double mel_step = (hertz_to_mel(sample_rate / 2, is_htk) - min_mel) / static_cast<double>(settings.bands + 1);
  const auto get_edge_bin = [&](int edge_index) {
    return mel_to_hertz(min_mel + edge_index * mel_step, is_htk) / hertz_per_bin;
  };
  const auto to_filter_axis = [&](double bin) { return is_kaldi_ ? hertz_to_mel(bin * hertz_per_bin, is_htk) : bin; };
  for (int index = 0; index < settings.bands; ++index) {
    const double end_bin = std::min(get_edge_bin(index + 2), static_cast<double>(fft_samples_) / 2);
    const double low = to_filter_axis(get_edge_bin(index));
    const double peak = to_filter_axis(get_edge_bin(index + 1));
    const double high = to_filter_axis(end_bin);
    MelFilter& filter = filters_.emplace_back();
    filter.first_bin = static_cast<int64_t>(get_edge_bin(index)) + 1;
    for (auto bin = static_cast<int>(filter.first_bin); bin < end_bin; ++bin) {
      const double position = to_filter_axis(bin);
      filter.weights.push_back(
          static_cast<float>(std::min((position - low) / (peak - low), (high - position) / (high - peak))));
    }
  }
}

// Each SIMD lane processes 1/kLaneCount of the clip's frames, so one frame of every lane is contiguous in `lanes`.
at::Tensor LogMel::operator()(std::span<const float> clip) const {
  const int64_t frame_count = 1 + std::ssize(clip) / hop_samples_;
  const int64_t frames_per_lane = cpu::ceil_div(frame_count, kLaneCount);
  const std::vector<float> lanes = interleave_lanes(clip, std::ssize(window_) / 2, frames_per_lane * hop_samples_);
  const at::Tensor windowed = at::empty({fft_samples_, kLaneCount}, at::kDouble);
  const at::Tensor powers = at::empty({fft_samples_ / 2 + 1, kLaneCount}, at::kFloat);
  const at::Tensor mel_by_lane = at::empty({kLaneCount, frames_per_lane, std::ssize(filters_)}, at::kFloat);
  for (int64_t frame = 0; frame < frames_per_lane; ++frame) {
    apply_window(&lanes[frame * hop_samples_ * kLaneCount], windowed.data_ptr<double>());
    power_spectrum_(windowed.data_ptr<double>(), powers.data_ptr<float>());
    apply_filterbank(powers.data_ptr<float>(), mel_by_lane.data_ptr<float>() + frame * mel_by_lane.stride(1),
                     mel_by_lane.stride(0));
  }
  const at::Tensor mel = mel_by_lane.flatten(0, 1).narrow(0, 0, frame_count);
  const auto [floor, decibels_per_decade, min_decibels, max_decibels] = get_decibel_scale();
  return mel.clamp_min_(floor).log10_().mul_(decibels_per_decade).clamp_(min_decibels, max_decibels);
}

LogMel::DecibelScale LogMel::get_decibel_scale() const {
  using Limits = std::numeric_limits<float>;
  if (is_kaldi_) return {Limits::epsilon(), 10, Limits::lowest(), Limits::max()};
  return {1e-5, 20, kMinDecibels, kMaxDecibels};
}

at::Tensor LogMel::make_filterbank(int64_t bin_count) const {
  const at::Tensor filterbank = at::zeros({std::ssize(filters_), bin_count}, at::kFloat);
  for (int64_t index = 0; index < std::ssize(filters_); ++index)
    std::ranges::copy(filters_[index].weights, filterbank[index].data_ptr<float>() + filters_[index].first_bin);
  return filterbank.t();
}

// Kaldi subtracts the frame's mean and applies pre-emphasis before windowing. The Hann window is 0 at sample 0, so the
// pre-emphasis of that sample has no effect.
void LogMel::apply_window(const float* frame, double* out) const {
  const int64_t window_samples = std::ssize(window_);
  std::fill(out + window_samples * kLaneCount, out + fft_samples_ * kLaneCount, 0.0);
  std::array<double, kLaneCount> mean{};
  for (int64_t i = 0; is_kaldi_ && i < window_samples * kLaneCount; ++i)
    mean[i % kLaneCount] += frame[i] / static_cast<double>(window_samples);
  const auto write_windowed = [&](const auto& get_sample) {
    cpu::run_vectorised([=, window = window_.data()] {
      for (int64_t i = 0; i < window_samples; ++i) {
#pragma omp simd
        for (int64_t lane = 0; lane < kLaneCount; ++lane) out[i * kLaneCount + lane] = window[i] * get_sample(i, lane);
      }
    });
  };
  if (!is_kaldi_) {
    write_windowed([=](int64_t i, int64_t lane) { return frame[i * kLaneCount + lane]; });
    return;
  }
  write_windowed([=](int64_t i, int64_t lane) {
    return frame[i * kLaneCount + lane] - mean[lane] -
           kPreEmphasis * (frame[std::max<int64_t>(i - 1, 0) * kLaneCount + lane] - mean[lane]);
  });
}

void LogMel::apply_filterbank(float* powers, float* mel, int64_t lane_stride) const {
  if (!is_kaldi_)
    cpu::simd_for((fft_samples_ / 2 + 1) * kLaneCount, [=](int64_t i) { powers[i] = std::sqrt(powers[i]); });
  cpu::run_vectorised([=, this] {
    using Simd = cpu::SimdLanes<kLaneCount>;
    for (int64_t index = 0; index < std::ssize(filters_); ++index) {
      Simd::Vector sum = {};
      const float* bin = powers + filters_[index].first_bin * kLaneCount;
      for (const float weight : filters_[index].weights)
        sum += weight * Simd::load(std::exchange(bin, bin + kLaneCount));
      for (int64_t lane = 0; lane < kLaneCount; ++lane) mel[lane * lane_stride + index] = sum[lane];
    }
  });
}

}  // namespace sed
