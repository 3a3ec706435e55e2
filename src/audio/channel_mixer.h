#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "audio/audio_decoder.h"

namespace sed {

/// The running covariance of a stream's channels, which determines their signs in the mono mix.
class ChannelCovariance {
 public:
  explicit ChannelCovariance(int channel_count);

  /// Adds every `stride`-th frame.
  void add_block(const AudioBlock& block, int64_t stride);

  /// Returns 1 for each channel, but -1 if it is in opposite phase to the strongest, and 0 if it is silent.
  [[nodiscard]] std::vector<float> compute_signs() const;

 private:
  [[nodiscard]] double get_covariance(size_t first, size_t second) const;

  double frame_count_ = 0;
  std::vector<double> sums_;
  std::vector<double> product_sums_;  // [channel, channel], the lower triangle
};

/// Mixes blocks to mono: the mean of the channels, without silent channels and with opposite phases inverted.
class ChannelMixer {
 public:
  using DecoderFactory = std::function<std::unique_ptr<AudioDecoder>()>;

  /// If the blocks so far give any sign other than 1, a second decoder from `decoder_factory` scans the whole recording
  /// to compute the final signs. Without `decoder_factory`, the signs are updated after every block.
  explicit ChannelMixer(DecoderFactory decoder_factory = {}) : decoder_factory_(std::move(decoder_factory)) {}

  /// Returns the mono samples, which overwrite the start of the block.
  std::span<float> mix_block(const AudioBlock& block);

 private:
  void update_signs(const AudioBlock& block);

  DecoderFactory decoder_factory_;
  ChannelCovariance covariance_{0};
  std::vector<float> signs_;
  bool are_signs_final_ = false;
};

/// Returns the mean of all channels, which overwrites the start of the block.
std::span<float> average_channels(const AudioBlock& block);

/// Returns the samples of `channel`, numbered from 1, which overwrite the start of the block.
/// Throws UnreadableAudioError if the block has fewer channels.
std::span<float> select_channel(const AudioBlock& block, int64_t channel);

}  // namespace sed
