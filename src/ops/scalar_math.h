#pragma once

#include <bit>
#include <cstdint>
#include <numbers>

#ifdef __CUDACC__
#define SED_HOST_DEVICE __host__ __device__
#else
#define SED_HOST_DEVICE
#endif

// Scalar functions for both CPUs and GPUs. They have no branches or library calls, so that loops over them vectorise.
namespace sed {

enum class Activation : uint8_t { kNone, kRelu, kSilu };

namespace cpu {

/// Both bounds propagate a NaN in `x`, so that a diverged run is detected.
SED_HOST_DEVICE inline float apply_lower_bound(float lower_bound, float x) { return lower_bound > x ? lower_bound : x; }
inline float apply_upper_bound(float upper_bound, float x) { return upper_bound < x ? upper_bound : x; }

/// Computes e^x = 2^n e^r with |r| <= ln(2)/2, using a Taylor series for e^r. Accurate to two ulps; `x` is clamped to
/// ±80.
inline float fast_exp(float x) {
  constexpr float kLimit = 80;
  constexpr float kRoundingBias = 0x1.8p23F + 127;  // adding it leaves n plus the exponent bias in the low bits
  constexpr float kLn2High = 355.0F / 512;          // few significant bits, so n * kLn2High is exact
  constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
  x = apply_upper_bound(kLimit, apply_lower_bound(-kLimit, x));
  const float shifted = x * std::numbers::log2e_v<float> + kRoundingBias;
  const float n = shifted - kRoundingBias;
  const float r = x - n * kLn2High - n * kLn2Low;
  const float high_order_terms = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040)));
  const float series = 1 + r * (1 + r * (1.0F / 2 + r * (1.0F / 6 + r * high_order_terms)));
  return series * std::bit_cast<float>(std::bit_cast<uint32_t>(shifted) << 23);
}

SED_HOST_DEVICE inline float sigmoid(float x) {
#ifdef __CUDA_ARCH__
  return __fdividef(1, 1 + __expf(-x));  // hardware intrinsics
#else
  return 1 / (1 + fast_exp(-x));
#endif
}

SED_HOST_DEVICE inline float fast_tanh(float x) { return 2 * sigmoid(2 * x) - 1; }

template <Activation kActivation>
SED_HOST_DEVICE float apply_activation(float x) {
  if (kActivation == Activation::kRelu) return apply_lower_bound(0, x);
  return kActivation == Activation::kSilu ? x * sigmoid(x) : x;
}

/// Returns the derivative of `apply_activation` at `x`.
template <Activation kActivation>
SED_HOST_DEVICE float compute_activation_derivative(float x) {
  const float sigmoid_value = sigmoid(x);
  if (kActivation == Activation::kRelu) return x > 0 ? 1 : 0;
  return kActivation == Activation::kSilu ? sigmoid_value * (1 + x * (1 - sigmoid_value)) : 1;
}

/// The gradients of linear · sigmoid(input) with respect to `linear` and `input`.
struct GatedLinearGradient {
  SED_HOST_DEVICE GatedLinearGradient(float output_gradient, float linear_value, float input_value) {
    const float sigmoid_value = sigmoid(input_value);
    linear = output_gradient * sigmoid_value;
    input = linear * linear_value * (1 - sigmoid_value);
  }

  float linear, input;
};

}  // namespace cpu
}  // namespace sed
