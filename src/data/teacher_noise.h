#pragma once

#include "config/settings.h"
#include "ops/per_clip_rng.h"

namespace sed {

/// Returns the teacher's input: `log_mel` with Gaussian noise added to its linear magnitudes, as in the DCASE
/// baselines. `settings.teacher_noise` "fixed" adds the noise's absolute value; "snr" scales the noise to the RMS of
/// each band of each clip.
at::Tensor add_teacher_noise(const at::Tensor& log_mel, const Stage1Settings& settings, const PerClipRng& rng);

}  // namespace sed
