#include "data/teacher_noise.h"

#include <ATen/TensorOperators.h>

#include <cmath>
#include <numbers>

#include "features/log_mel.h"

namespace sed {

at::Tensor add_teacher_noise(const at::Tensor& log_mel, const Stage1Settings& settings, const PerClipRng& rng) {
  if (settings.teacher_noise == "none") return log_mel;
  const at::Tensor magnitudes = (log_mel * (std::numbers::ln10 / 20)).exp_();
  const at::Tensor noise = rng.random_normal_like(log_mel);
  if (settings.teacher_noise == "fixed") {
    noise.abs_().mul_(settings.noise_deviation);
  } else {
    noise.mul_(magnitudes.square().mean(1, /*keepdim=*/true).sqrt() * std::pow(10, -settings.noise_snr_db / 20));
  }
  // Kaldi-style features can be below kMinDecibels, so the lower bound is the minimum of kMinDecibels and the input.
  const at::Tensor noisy_log_mel = magnitudes.add_(noise).abs_().log10_().mul_(20).clamp_max_(kMaxDecibels);
  return noisy_log_mel.clamp_min_(log_mel.clamp_max(kMinDecibels));
}

}  // namespace sed
