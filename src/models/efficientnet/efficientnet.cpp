#include "models/efficientnet/efficientnet.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/silu.h>

namespace sed {
namespace {

constexpr double kBatchNormEpsilon = 1e-5;
constexpr int64_t kStemChannels = 32;
constexpr int kNoOutput = -1;

struct StageConfig {
  int64_t block_count, channels, expand_ratio, kernel_size, stride;
  int output_index;  // the index of this stage's output in FeatureMaps, or kNoOutput
};

constexpr auto kStages = std::to_array<StageConfig>({
    {2, 16, 1, 3, 1, kNoOutput},
    {3, EfficientNet::kOutChannels[0], 6, 3, 2, 0},
    {3, EfficientNet::kOutChannels[1], 6, 5, 2, 1},
    {4, 88, 6, 3, 2, kNoOutput},
    {4, EfficientNet::kOutChannels[2], 6, 5, 1, 2},
    {5, 208, 6, 5, 2, kNoOutput},
    {2, EfficientNet::kOutChannels[3], 6, 3, 1, 3},
});

}  // namespace

EfficientNet::MbConv::MbConv(const ParameterScope& scope, int64_t in_channels, int64_t out_channels,
                             int64_t expand_ratio, int64_t kernel_size, int64_t stride)
    : depthwise_(scope / "conv_dw", scope / (expand_ratio > 1 ? "bn2" : "bn1"), in_channels * expand_ratio,
                 in_channels * expand_ratio, kernel_size,
                 {.groups = in_channels * expand_ratio, .stride = stride, .epsilon = kBatchNormEpsilon}),
      squeeze_(scope / "se" / "conv_reduce", in_channels * expand_ratio, in_channels / 4, 1),
      excite_(scope / "se" / "conv_expand", in_channels / 4, in_channels * expand_ratio, 1),
      project_(scope / (expand_ratio > 1 ? "conv_pwl" : "conv_pw"), scope / (expand_ratio > 1 ? "bn3" : "bn2"),
               in_channels * expand_ratio, out_channels, 1, {.epsilon = kBatchNormEpsilon}),
      has_shortcut_(stride == 1 && in_channels == out_channels) {
  if (expand_ratio > 1)
    expand_ = ConvBatchNorm2d(scope / "conv_pw", scope / "bn1", in_channels, in_channels * expand_ratio, 1,
                              {.epsilon = kBatchNormEpsilon});
}

at::Tensor EfficientNet::MbConv::operator()(const DeferredAffine& input, const ForwardContext& forward_context) const {
  TORCH_INTERNAL_ASSERT(!has_shortcut_ || !input.scale.defined());
  const at::Tensor x = materialize_activation(
      silu(depthwise_(expand_ ? silu((*expand_)(input, forward_context)) : input, forward_context)));
  const at::Tensor excited = x * excite_(at::silu(squeeze_(x.mean({2, 3}, /*keepdim=*/true)))).sigmoid();
  return materialize_activation(project_({excited}, forward_context), has_shortcut_ ? input.values : at::Tensor());
}

EfficientNet::EfficientNet(const ParameterScope& scope)
    : stem_(scope / "conv_stem", scope / "bn1", 1, kStemChannels, 3, {.stride = 2, .epsilon = kBatchNormEpsilon}) {
  int64_t in_channels = kStemChannels;
  for (const StageConfig& stage : kStages) {
    const ParameterScope stage_scope = scope / "blocks" / stages_.size();
    std::vector<MbConv>& blocks = stages_.emplace_back();
    for (int64_t i = 0; i < stage.block_count; ++i, in_channels = stage.channels) {
      blocks.emplace_back(stage_scope / i, in_channels, stage.channels, stage.expand_ratio, stage.kernel_size,
                          i == 0 ? stage.stride : 1);
    }
  }
}

EfficientNet::FeatureMaps EfficientNet::operator()(const at::Tensor& input,
                                                   const ForwardContext& forward_context) const {
  FeatureMaps feature_maps;
  DeferredAffine x = silu(stem_({input}, forward_context));
  for (size_t stage = 0; stage < kStages.size(); ++stage) {
    for (const MbConv& block : stages_[stage]) x = {block(x, forward_context)};
    if (kStages[stage].output_index != kNoOutput) feature_maps.at(kStages[stage].output_index) = x.values;
  }
  return feature_maps;
}

}  // namespace sed
