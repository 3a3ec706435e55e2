#include "report/spectrogram_image.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/adaptive_avg_pool1d.h>

#include "runtime/tensor_span.h"

namespace sed {

std::string render_image(const at::Tensor& values, Palette palette) {
  constexpr int64_t kMaxColumnCount = 640;
  const at::Tensor downsampled =
      at::adaptive_avg_pool1d(values.to(at::kCPU, at::kFloat).t(), std::min(values.size(0), kMaxColumnCount));
  return encode_png_base64(as_float_span(downsampled.t().contiguous()), values.size(1), palette);
}

std::string render_spectrogram(const at::Tensor& log_mel, Palette palette) {
  constexpr double kDynamicRangeDb = 70;
  const at::Tensor above_floor_db = log_mel - log_mel.min().maximum(log_mel.max() - kDynamicRangeDb);
  return render_image(above_floor_db / above_floor_db.max().clamp_min(1), palette);
}

}  // namespace sed
