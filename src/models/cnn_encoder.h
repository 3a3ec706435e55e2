#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "models/encoder.h"

namespace sed {

/// The input and output of a block are [batch, channels, frames, bins].
using CnnBlock = std::function<at::Tensor(const at::Tensor&, const ForwardContext&)>;

/// Returns an encoder that applies `blocks` in order. Together they must map [batch, 1, input_frames, mel_bins] to
/// [batch, channel_count, output_frames, 1].
std::unique_ptr<Encoder> make_cnn_encoder(int64_t channel_count, std::vector<CnnBlock> blocks);

}  // namespace sed
