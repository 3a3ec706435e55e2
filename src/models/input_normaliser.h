#pragma once

#include <ATen/core/Tensor.h>

#include "models/model_spec.h"

namespace sed {

/// Normalises log-mel spectrograms as `model.normalise` selects: with the training set's mean and standard deviation,
/// overall or per mel bin, or to the range [-1, 1] within each clip.
class InputNormaliser {
 public:
  /// `options` has the device and dtype of the input.
  InputNormaliser(const ModelSpec& spec, const at::TensorOptions& options);

  /// `log_mel` is [batch, frames, mel_bins], in decibels.
  at::Tensor operator()(const at::Tensor& log_mel) const;

 private:
  bool is_per_clip_;
  at::Tensor mean_, deviation_;  // one value, or one per mel bin
};

}  // namespace sed
