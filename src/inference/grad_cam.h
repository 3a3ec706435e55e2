#pragma once

#include "models/network.h"

namespace sed {

/// Returns the non-negative Grad-CAM map (Selvaraju et al., 2017) of class `class_index` for one clip, `log_mel`
/// [frames, mel_bins]. The map has the [frames, bins] of the output of block `block_index`.
at::Tensor compute_grad_cam(const Network& network, const at::Tensor& log_mel, int64_t class_index, size_t block_index);

}  // namespace sed
