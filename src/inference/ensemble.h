#pragma once

#include "models/network.h"

namespace sed {

/// Returns the element-wise mean of the ensemble members' `probabilities`.
at::Tensor compute_ensemble_mean(const std::vector<at::Tensor>& probabilities);

/// Returns the mean frame scores of `members` for `log_mel`: float32 [batch, output_frames, classes], on the CPU.
at::Tensor predict_ensemble_scores(const std::vector<Network>& members, const at::Tensor& log_mel);

}  // namespace sed
