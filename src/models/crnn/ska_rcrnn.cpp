#include "models/cnn_encoder.h"
#include "models/registry.h"
#include "nn/gated_block.h"
#include "nn/residual_block.h"
#include "ops/selective_kernel.h"

// The residual CRNN with selective kernel attention (SKA) of Kim et al. (2022).
namespace sed {
namespace {

/// Selective kernel unit: a weighted sum of a 3×3 and a 5×5 branch, with one attention weight per channel or, if
/// `bin_count` is set, per frequency bin.
class SelectiveKernel {
 public:
  SelectiveKernel(const ParameterScope& scope, int64_t channels, int64_t groups, std::optional<int64_t> bin_count = {})
      : axis_(bin_count ? BranchSelection::kBins : BranchSelection::kChannels),
        conv3x3_(scope / "convs" / 0, scope / "norms" / 0, channels, channels, 3, {.groups = groups}),
        conv5x5_(scope / "convs" / 1, scope / "norms" / 1, channels, channels, 5, {.groups = groups}),
        squeeze_(scope / "squeeze", bin_count.value_or(channels), get_hidden_features(bin_count.value_or(channels))),
        select_(scope / "select", get_hidden_features(bin_count.value_or(channels)), 2 * bin_count.value_or(channels)) {
  }

  DeferredAffine operator()(const DeferredAffine& x, const ForwardContext& forward_context) const {
    const auto compute_3x3_weight = [&](const at::Tensor& pooled) {
      return select_(squeeze_(pooled).relu()).unflatten(1, {2, -1}).softmax(1).select(1, 0);
    };
    const std::vector<DeferredAffine> branches = conv3x3_.forward_pair(conv5x5_, x, forward_context);
    return {blend_branches(relu(branches[0]), relu(branches[1]), {axis_, compute_3x3_weight})};
  }

 private:
  static int64_t get_hidden_features(int64_t in_features) { return std::max<int64_t>(in_features / 16, 32); }

  BranchSelection::Axis axis_;
  ConvBatchNorm2d conv3x3_, conv5x5_;
  Linear squeeze_, select_;
};

/// Channel-wise SKA (cwSKA) or, if `bin_count` is set, frequency-wise then channel-wise SKA (fcwSKA).
class SelectiveKernelAttention {
 public:
  SelectiveKernelAttention(const ParameterScope& scope, int64_t channels, std::optional<int64_t> bin_count = {})
      : channel_wise_(scope / (bin_count ? 1 : 0), channels, 8) {
    if (bin_count) frequency_wise_.emplace(scope / 0, channels, 2, bin_count);
  }

  DeferredAffine operator()(const DeferredAffine& x, const ForwardContext& forward_context) const {
    return channel_wise_(frequency_wise_ ? (*frequency_wise_)(x, forward_context) : x, forward_context);
  }

 private:
  std::optional<SelectiveKernel> frequency_wise_;
  SelectiveKernel channel_wise_;
};

// Trailing comments give each block's output shape, channels × frames × bins, at the paper's width and for a 10 s clip.
std::unique_ptr<Encoder> make_ska_rcrnn_encoder(const ParameterScope& scope, const ModelSettings& model) {
  const int64_t width = model.width;
  using Residual = ResidualBlock<SelectiveKernelAttention>;
  const ParameterScope block_scope = scope / "blocks";
  std::vector<CnnBlock> blocks = {
      GatedBlock(block_scope / 0, 1, width / 8, 3, {2, 2}),                 //  16 × 313 × 64
      GatedBlock(block_scope / 1, width / 8, width / 4, 3, {2, 2}),         //  32 × 156 × 32
      Residual(block_scope / 2, width / 4, width / 2, WithCbam::kYes, 32),  //  64 × 156 × 16
      Residual(block_scope / 3, width / 2, width, WithCbam::kYes, 16),      // 128 × 156 × 8
      Residual(block_scope / 4, width, width, WithCbam::kYes, 8),           // 128 × 156 × 4
      Residual(block_scope / 5, width, width, WithCbam::kYes),              // 128 × 156 × 2
      Residual(block_scope / 6, width, width, WithCbam::kYes),              // 128 × 156 × 1
  };
  return make_cnn_encoder(width, std::move(blocks));
}

}  // namespace

std::vector<Architecture> list_ska_rcrnn_architectures() {
  return {
      {.name = "ska_rcrnn",
       .make_encoder = make_ska_rcrnn_encoder,
       .sequence_model = SequenceModelKind::kBiGruRelu,
       .width_multiple = 16},
  };
}

}  // namespace sed
