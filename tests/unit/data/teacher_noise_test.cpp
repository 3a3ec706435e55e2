#include "data/teacher_noise.h"

#include <ATen/ATen.h>

#include "support/support.h"

namespace sed {
namespace {

at::Tensor compute_added_noise(const at::Tensor& log_mel, const std::string& kind) {
  const auto to_magnitude = [](const at::Tensor& x) { return at::pow(10, x / 20); };
  return to_magnitude(add_teacher_noise(log_mel, {.teacher_noise = kind},
                                        PerClipRng::from_step_key(RngKey(0), 0, log_mel.size(0)))) -
         to_magnitude(log_mel);
}

TEST(TeacherNoise, SnrModeIsThirtyDecibelsBelowEachMelBin) {
  const at::Tensor levels = at::tensor({-20.0F, 0.0F, 40.0F});
  const at::Tensor noise = compute_added_noise(levels.expand({2, 20'000, 3}), "snr");
  EXPECT_LT(compute_max_abs_difference(10 * noise.square().mean(1).log10(), (levels - 30).expand({2, 3})), 0.15);
}

TEST(TeacherNoise, FixedModeIsHalfNormal) {
  const at::Tensor noise = compute_added_noise(at::zeros({2, 500, 100}), "fixed");
  EXPECT_GE(noise.min().item<double>(), 0);
  EXPECT_NEAR(noise.square().mean().sqrt().item<double>(), 0.25, 0.002);
  EXPECT_NEAR(noise.gt(0.5).sum().item<double>() / 1e5, 0.0455, 0.002);
}

}  // namespace
}  // namespace sed
