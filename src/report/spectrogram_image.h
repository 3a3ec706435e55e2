#pragma once

#include <ATen/core/Tensor.h>

#include "report/image.h"

namespace sed {

/// Renders `values` [frames, bins], each in [0, 1], as a base64 PNG. Frames are average-pooled to at most 640 columns.
std::string render_image(const at::Tensor& values, Palette palette);

/// Renders `log_mel` [frames, mel_bins], in dB, as a base64 PNG that covers up to 70 dB below the maximum.
std::string render_spectrogram(const at::Tensor& log_mel, Palette palette);

}  // namespace sed
