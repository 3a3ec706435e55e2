#include "models/input_normaliser.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/tensor.h>

namespace sed {

InputNormaliser::InputNormaliser(const ModelSpec& spec, const at::TensorOptions& options)
    : is_per_clip_(spec.model.normalise == "clip") {
  const auto& [mean, deviation, band_means, band_deviations] = spec.normalisation;
  const bool is_per_band = spec.model.normalise == "band";
  mean_ = at::tensor(is_per_band ? band_means : std::vector{mean}, at::kDouble).to(options);
  deviation_ = at::tensor(is_per_band ? band_deviations : std::vector{deviation}, at::kDouble).to(options);
}

at::Tensor InputNormaliser::operator()(const at::Tensor& log_mel) const {
  if (!is_per_clip_) return (log_mel - mean_).div_(deviation_);
  const at::Tensor shifted = log_mel - log_mel.amin({1, 2}, /*keepdim=*/true);
  return 2 * shifted / (shifted.amax({1, 2}, /*keepdim=*/true) + 1e-8) - 1;
}

}  // namespace sed
