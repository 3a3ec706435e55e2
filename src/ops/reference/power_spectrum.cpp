#include "ops/power_spectrum.h"

#include <ATen/ops/fft_rfft.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/view_as_real.h>

namespace sed {

void PowerSpectrum::compute_reference(double* frames, float* powers) const {
  const at::Tensor spectra = at::fft_rfft(at::from_blob(frames, {sample_count_, kFrameCount}, at::kDouble), {}, 0);
  at::from_blob(powers, spectra.sizes(), at::kFloat).copy_(at::view_as_real(spectra).square().sum(2));
}

}  // namespace sed
