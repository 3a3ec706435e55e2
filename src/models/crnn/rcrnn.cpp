#include "models/cnn_encoder.h"
#include "models/registry.h"
#include "nn/gated_block.h"
#include "nn/residual_block.h"

// The residual CRNN of Kim and Kim (2021).
namespace sed {
namespace {

struct ConvBody : ConvBatchNorm2d {
  ConvBody(const ParameterScope& scope, int64_t channels)
      : ConvBatchNorm2d(scope / 0, scope / 1, channels, channels, 3) {}
};

// Trailing comments give each block's output shape, channels × frames × bins, at the paper's width and for a 10 s clip.
template <WithCbam kWithCbam>
std::unique_ptr<Encoder> make_rcrnn_encoder(const ParameterScope& scope, const ModelSettings& model) {
  const int64_t width = model.width;
  using Residual = ResidualBlock<ConvBody>;
  const ParameterScope block_scope = scope / "blocks";
  std::vector<CnnBlock> blocks = {
      GatedBlock(block_scope / 0, 1, width / 8, 7, {2, 2}),          //  16 × 314 × 64
      GatedBlock(block_scope / 1, width / 8, width / 4, 7, {2, 2}),  //  32 × 157 × 32
      Residual(block_scope / 2, width / 4, width / 2, kWithCbam),    //  64 × 157 × 16
      Residual(block_scope / 3, width / 2, width, kWithCbam),        // 128 × 157 × 8
      Residual(block_scope / 4, width, width, kWithCbam),            // 128 × 157 × 4
      Residual(block_scope / 5, width, width, kWithCbam),            // 128 × 157 × 2
      Residual(block_scope / 6, width, width, kWithCbam),            // 128 × 157 × 1
  };
  return make_cnn_encoder(width, std::move(blocks));
}

}  // namespace

std::vector<Architecture> list_rcrnn_architectures() {
  return {
      {.name = "rcrnn",
       .make_encoder = make_rcrnn_encoder<WithCbam::kYes>,
       .sequence_model = SequenceModelKind::kBiGruRelu},
      {.name = "rcrnn_no_cbam",
       .make_encoder = make_rcrnn_encoder<WithCbam::kNo>,
       .sequence_model = SequenceModelKind::kBiGruRelu},
  };
}

}  // namespace sed
