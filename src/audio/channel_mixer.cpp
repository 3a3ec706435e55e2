#include "audio/channel_mixer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "ops/cpu/simd.h"

namespace sed {
namespace {

constexpr double kMaxSilentPowerRatio = 1e-3;     // 30 dB below the strongest channel
constexpr double kMaxOppositeCorrelation = -0.5;  // where the mean of two channels has lost 6 dB
constexpr int kMaxAnalysedChannelCount = 64;      // the covariance takes quadratic time
constexpr int64_t kScreeningStride = 61;          // in frames; keeps the cost for ordinary files negligible

/// Writes each frame's mean to the start of `samples`, where no unread sample is overwritten.
/// Vectorises if `channel_count` is a compile-time constant.
template <class ChannelCount>
void downmix_in_place(float* samples, int64_t frame_count, ChannelCount channel_count) {
  cpu::run_vectorised([=] {
    constexpr int64_t kChunkFrameCount = 256;
    std::array<float, kChunkFrameCount> means{};
    for (int64_t first = 0; first < frame_count; first += kChunkFrameCount) {
      const int64_t count = std::min(kChunkFrameCount, frame_count - first);
      for (int64_t i = 0; i < count; ++i) {
        float sum = 0;
        for (int channel = 0; channel < channel_count; ++channel) sum += samples[(first + i) * channel_count + channel];
        means[i] = sum / static_cast<float>(channel_count);
      }
      std::copy_n(means.begin(), count, samples + first);
    }
  });
}

bool are_all_signs_positive(const std::vector<float>& signs) {
  return std::ranges::count(signs, 1.0F) == std::ssize(signs);
}

}  // namespace

ChannelCovariance::ChannelCovariance(int channel_count)
    : sums_(channel_count), product_sums_(sums_.size() * sums_.size()) {}

void ChannelCovariance::add_block(const AudioBlock& block, int64_t stride) {
  const size_t channel_count = sums_.size();
  for (size_t offset = 0; offset < block.samples.size(); offset += stride * channel_count, ++frame_count_) {
    const float* frame = &block.samples[offset];
    for (size_t row = 0; row < channel_count; ++row) {
      const double sample = frame[row];
      sums_[row] += sample;
      for (size_t column = 0; column <= row; ++column)
        product_sums_[row * channel_count + column] += sample * frame[column];
    }
  }
}

double ChannelCovariance::get_covariance(size_t first, size_t second) const {
  const double product_sum = product_sums_[std::max(first, second) * sums_.size() + std::min(first, second)];
  return (product_sum - sums_[first] * sums_[second] / frame_count_) / frame_count_;
}

std::vector<float> ChannelCovariance::compute_signs() const {
  std::vector<double> powers(sums_.size());
  for (size_t channel = 0; channel < powers.size(); ++channel) powers[channel] = get_covariance(channel, channel);
  std::vector<float> signs(powers.size(), 1);
  if (!std::ranges::all_of(powers, [](double power) { return std::isfinite(power); })) return signs;
  const size_t strongest_channel = std::ranges::max_element(powers) - powers.begin();
  const auto is_silent = [&](double power) { return power < kMaxSilentPowerRatio * powers[strongest_channel]; };
  // A minority of silent channels, such as the LFE of a surround track, attenuates the mean only slightly.
  const bool drops_silent_channels =
      powers[strongest_channel] > 0 && 2 * std::ranges::count_if(powers, is_silent) >= std::ssize(powers);
  for (size_t channel = 0; channel < powers.size(); ++channel) {
    if (is_silent(powers[channel])) {
      signs[channel] = drops_silent_channels ? 0 : 1;
    } else if (get_covariance(channel, strongest_channel) <
               kMaxOppositeCorrelation * std::sqrt(powers[channel] * powers[strongest_channel])) {
      signs[channel] = -1;
    }
  }
  return signs;
}

void ChannelMixer::update_signs(const AudioBlock& block) {
  if (std::ssize(signs_) != block.channel_count) {
    covariance_ = ChannelCovariance(block.channel_count);
    are_signs_final_ = false;
  }
  if (are_signs_final_) return;
  covariance_.add_block(block, decoder_factory_ ? kScreeningStride : 1);
  signs_ = covariance_.compute_signs();
  if (!decoder_factory_ || are_all_signs_positive(signs_)) return;

  const std::unique_ptr<AudioDecoder> decoder = std::exchange(decoder_factory_, nullptr)();
  for (AudioBlock next_block = decoder->read_block(); !next_block.samples.empty(); next_block = decoder->read_block()) {
    if (next_block.channel_count == block.channel_count) covariance_.add_block(next_block, 1);
  }
  signs_ = covariance_.compute_signs();
  are_signs_final_ = true;
}

std::span<float> ChannelMixer::mix_block(const AudioBlock& block) {
  if (block.channel_count == 1 || block.channel_count > kMaxAnalysedChannelCount) return average_channels(block);
  update_signs(block);
  if (are_all_signs_positive(signs_)) return average_channels(block);
  const auto active_channel_count = static_cast<float>(std::ssize(signs_) - std::ranges::count(signs_, 0.0F));
  const std::span<float> mono = block.samples.first(block.get_frame_count());
  for (size_t frame = 0; frame < mono.size(); ++frame) {
    mono[frame] = std::inner_product(signs_.begin(), signs_.end(), &block.samples[frame * signs_.size()], 0.0F) /
                  active_channel_count;
  }
  return mono;
}

std::span<float> average_channels(const AudioBlock& block) {
  const std::span<float> mono = block.samples.first(block.get_frame_count());
  if (block.channel_count == 2) {
    downmix_in_place(mono.data(), std::ssize(mono), std::integral_constant<int, 2>());
  } else if (block.channel_count > 2) {
    downmix_in_place(mono.data(), std::ssize(mono), block.channel_count);
  }
  return mono;
}

std::span<float> select_channel(const AudioBlock& block, int64_t channel) {
  if (channel > block.channel_count) {
    throw UnreadableAudioError(
        format_string("channel {} was chosen, but it has only {}", channel, block.channel_count));
  }
  const std::span<float> mono = block.samples.first(block.get_frame_count());
  for (size_t frame = 0; frame < mono.size(); ++frame)
    mono[frame] = block.samples[frame * block.channel_count + channel - 1];
  return mono;
}

}  // namespace sed
