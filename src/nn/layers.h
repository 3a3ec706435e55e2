#pragma once

#include <ATen/core/Tensor.h>

#include "nn/forward_context.h"
#include "nn/parameter_store.h"
#include "ops/convolution.h"
#include "ops/gru.h"

// The input and output of convolutional layers are [batch, channels, frames, bins].
namespace sed {

class Linear {
 public:
  Linear(const ParameterScope& scope, int64_t in_features, int64_t out_features);
  at::Tensor operator()(const at::Tensor& x) const;

 private:
  at::Tensor weight_, bias_;
};

struct ConvBatchNormOptions {
  int64_t groups = 1;
  int64_t stride = 1;
  double epsilon = 1e-3;  // batch norm's `eps`
};

BatchNormWeights register_batch_norm(const ParameterScope& scope, int64_t channels,
                                     double epsilon = ConvBatchNormOptions().epsilon);

/// A 2-D convolution with a square kernel, a bias and "same" padding.
class Conv2d {
 public:
  Conv2d(const ParameterScope& scope, int64_t in_channels, int64_t out_channels, int64_t kernel_size);
  at::Tensor operator()(const at::Tensor& x) const { return convolution({x}, filter_).values; }

  [[nodiscard]] const ConvolutionFilter& filter() const { return filter_; }

 private:
  ConvolutionFilter filter_;
};

/// A 2-D convolution without a bias, followed by batch norm.
class ConvBatchNorm2d {
 public:
  ConvBatchNorm2d(const ParameterScope& conv_scope, const ParameterScope& norm_scope, int64_t in_channels,
                  int64_t out_channels, int64_t kernel_size, ConvBatchNormOptions options = {});
  DeferredAffine operator()(const DeferredAffine& x, const ForwardContext& forward_context) const;

  /// Applies this layer and `other` to `x`, and returns both outputs. One all-reduce sums both layers' statistics.
  [[nodiscard]] std::vector<DeferredAffine> forward_pair(const ConvBatchNorm2d& other, const DeferredAffine& x,
                                                         const ForwardContext& forward_context) const;

 private:
  [[nodiscard]] BatchNormInput convolve(const DeferredAffine& x, const ForwardContext& forward_context) const;

  ConvolutionFilter filter_;
  BatchNormWeights norm_;
};

inline DeferredAffine relu(const DeferredAffine& x) { return x.with_activation(Activation::kRelu); }
inline DeferredAffine silu(const DeferredAffine& x) { return x.with_activation(Activation::kSilu); }

/// A one-layer bidirectional GRU: [batch, frames, input_size] to [batch, frames, 2 × hidden_size].
class BiGru {
 public:
  BiGru(const ParameterScope& scope, int64_t input_size, int64_t hidden_size);
  at::Tensor operator()(const at::Tensor& x) const;

 private:
  BiGruWeights weights_;
};

}  // namespace sed
