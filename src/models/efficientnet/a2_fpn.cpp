#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/upsample_nearest2d.h>

#include "models/cnn_encoder.h"
#include "models/efficientnet/efficientnet.h"
#include "models/registry.h"

// The EfficientNet system of Kim et al. (2022): an EfficientNet backbone with the A²-FPN of Li et al. (2022).
namespace sed {
namespace {

at::Tensor upsample_like(const at::Tensor& x, const at::Tensor& target) {
  return at::upsample_nearest2d(x, target.sizes().slice(2));
}

/// A top-down feature pyramid over the backbone's four feature maps, which are then concatenated at the highest
/// resolution.
class FeaturePyramid {
 public:
  FeaturePyramid(const ParameterScope& scope, int64_t channels)
      : backbone_(scope / "backbone"),
        fusion_(scope / "pyramid" / "join", scope / "pyramid" / "norm", 4 * channels, 4 * channels, 1) {
    for (const int64_t in_channels : EfficientNet::kOutChannels) {
      lateral_convs_.emplace_back(scope / "pyramid" / "laterals" / lateral_convs_.size(), in_channels, channels, 1);
    }
  }

  at::Tensor operator()(const at::Tensor& input, const ForwardContext& forward_context) const {
    EfficientNet::FeatureMaps levels = backbone_(input, forward_context);
    for (size_t i = levels.size(); i-- > 0;) {
      levels[i] = lateral_convs_[i](levels[i]);
      if (i + 1 < levels.size()) levels[i] = levels[i] + upsample_like(levels[i + 1], levels[i]);
    }
    for (size_t i = 1; i < levels.size(); ++i) levels[i] = upsample_like(levels[i], levels[0]);
    // A strided convolution rounds the frame count up, whereas the label grid rounds it down.
    return materialize_activation(relu(fusion_({at::cat(levels, 1)}, forward_context))).narrow(2, 0, input.size(2) / 4);
  }

 private:
  EfficientNet backbone_;
  std::vector<Conv2d> lateral_convs_;
  ConvBatchNorm2d fusion_;
};

/// Computes x + γ · attention(x), then the mean over frequency. The attention weight between two time-frequency
/// positions is proportional to 1 + cos(query, key).
class LinearAttention {
 public:
  LinearAttention(const ParameterScope& scope, int64_t channels)
      : query_(scope / "query", channels, channels / 8),
        key_(scope / "key", channels, channels / 8),
        value_(scope / "value", channels, channels),
        gamma_(scope.register_parameter("gamma", {1})) {}

  // Everything after the attention weights is linear, so the mean is taken first and the value projection is applied
  // last, to a smaller tensor.
  at::Tensor operator()(const at::Tensor& input, const ForwardContext& /*forward_context*/) const {
    const at::Tensor x = input.permute({0, 2, 3, 1}).type_as(gamma_).contiguous();  // [batch, frames, bins, channels]
    const at::Tensor keys = apply_cosine_feature_map(key_(x)).flatten(1, 2);
    const at::Tensor queries = apply_cosine_feature_map(query_(x));
    const at::Tensor denominators = (queries * keys.sum(1).unsqueeze(1).unsqueeze(1)).sum(3, /*keepdim=*/true);
    const at::Tensor attended = (queries / denominators).mean(2).bmm(keys.mT().bmm(x.flatten(1, 2)));
    return (x.mean(2) + gamma_ * value_(attended)).mT().unsqueeze(3);
  }

 private:
  /// L2-normalises the last dimension and prepends a 1, so that the dot product of two results is 1 + their cosine
  /// similarity.
  static at::Tensor apply_cosine_feature_map(const at::Tensor& x) {
    return at::constant_pad_nd(x * (x.square().sum(-1, /*keepdim=*/true) + 1e-12).rsqrt(), {1, 0}, 1);
  }

  Linear query_, key_, value_;
  at::Tensor gamma_;
};

// Trailing comments give each block's output shape, channels × frames × bins, at the paper's width and for a 10 s clip.
std::unique_ptr<Encoder> make_efficientnet_b2_encoder(const ParameterScope& scope, const ModelSettings& model) {
  const int64_t width = model.width;
  std::vector<CnnBlock> blocks = {
      FeaturePyramid(scope, width / 2),                 // 256 × 250 × 32
      LinearAttention(scope / "attention", 2 * width),  // 256 × 250 × 1
  };
  return make_cnn_encoder(2 * width, std::move(blocks));
}

}  // namespace

std::vector<Architecture> list_efficientnet_architectures() {
  return {
      {.name = "efficientnet_b2",
       .make_encoder = make_efficientnet_b2_encoder,
       .sequence_model = SequenceModelKind::kIdentity},
  };
}

}  // namespace sed
