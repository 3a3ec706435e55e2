#pragma once

#include <functional>
#include <string>

#include "ops/deferred_affine.h"
#include "ops/selective_kernel.h"
#include "runtime/streams.h"

// Compares each fused operator with its reference implementation, for `sed_dist doctor` and the tests.
namespace sed {

/// An operator with random inputs. Four-dimensional inputs are activations, and are cast to `activation_dtype`.
struct OpCheck {
  std::function<at::Tensor(const Tensors&)> forward;
  Tensors inputs;
  bool is_convolution = false;

  /// Returns the output, followed by each input's gradient, all on the CPU.
  [[nodiscard]] Tensors run_forward_backward(at::ScalarType activation_dtype, at::Device device) const;

  /// Returns the maximum relative error of the output and the gradients on `device`, against the reference
  /// implementation in fp64 on the CPU.
  [[nodiscard]] double compute_error(at::ScalarType activation_dtype, at::Device device) const;

  /// Returns the largest acceptable result of `compute_error`.
  [[nodiscard]] double get_tolerance(at::ScalarType activation_dtype, at::Device device) const;
};

/// Shapes are [clips, channels, frames, bins].
namespace op_checks {

struct DropoutPoolSpec {
  double dropout_rate;
  int64_t window_frames, window_bins;
};

struct ConvolutionSpec {
  int64_t output_channel_count, kernel_size, group_count = 1, stride = 1;
};

enum class MaterializeTerms : uint8_t { kAffine, kResidual, kAffineAndResidual };

OpCheck make_materialize_check(at::IntArrayRef shape, Activation activation, MaterializeTerms terms);
OpCheck make_dropout_pool_check(at::IntArrayRef shape, const DropoutPoolSpec& spec);
OpCheck make_gated_linear_check(at::IntArrayRef shape, const DropoutPoolSpec& spec);
OpCheck make_cbam_check(at::IntArrayRef shape, const DropoutPoolSpec& spec);
OpCheck make_selective_kernel_check(at::IntArrayRef shape, BranchSelection::Axis axis);
OpCheck make_convolution_check(at::IntArrayRef shape, const ConvolutionSpec& spec);
OpCheck make_convolution_with_sums_check(at::IntArrayRef shape, const ConvolutionSpec& spec);
/// A convolution to one output channel, in fp32 for every activation dtype, as in CBAM's spatial attention.
OpCheck make_spatial_convolution_check(at::IntArrayRef shape, int64_t kernel_size);
OpCheck make_normal_noise_check(at::IntArrayRef shape);
OpCheck make_batch_norm_check(at::IntArrayRef shape, bool is_training);
OpCheck make_gru_check(int64_t clip_count, int64_t frame_count, int64_t hidden_size);

}  // namespace op_checks
}  // namespace sed
