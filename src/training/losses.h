#pragma once

#include "data/batch.h"
#include "models/network.h"

// Each loss is a mean over the global batch. A rank returns the contribution of its clips, and the contributions of all
// ranks sum to the mean.
namespace sed {

/// Binary cross-entropy times `mask`, averaged over all elements of `global_clip_count` clips. The tensors are [local
/// clips, ...], and `targets` may be soft and may require a gradient. The divisor does not depend on the mask's values,
/// so it needs no collective, is unchanged by augmentation, and is a constant of a captured CUDA graph.
at::Tensor masked_bce_loss(const at::Tensor& probabilities, const at::Tensor& targets, const at::Tensor& mask,
                           int64_t global_clip_count);

/// Frame-level binary cross-entropy of the strongly labelled clips.
at::Tensor strong_loss(const Prediction& student, const Batch& batch);

/// Clip-level binary cross-entropy of the weakly labelled clips.
at::Tensor weak_loss(const Prediction& student, const Batch& batch);

/// Mean squared error between the student's and the teacher's frame and clip probabilities, over all clips.
at::Tensor consistency_loss(const Prediction& student, const Prediction& teacher, const Batch& batch);

/// Stage 2's frame-level binary cross-entropy, over all clips. The target is the label in annotated frames, and
/// β · pseudo-label + (1 - β) · prediction in the other frames.
at::Tensor bootstrap_loss(const at::Tensor& frame_probabilities, const Batch& batch, double beta);

}  // namespace sed
