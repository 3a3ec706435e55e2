#include "models/cnn_encoder.h"
#include "models/registry.h"
#include "nn/gated_block.h"

// The DCASE task 4 baselines. Trailing comments give each block's output shape, channels × frames × bins, at the
// baseline's width and for a 10 s clip.
namespace sed {
namespace {

std::unique_ptr<Encoder> make_crnn_encoder(const ParameterScope& scope, const ModelSettings& model) {
  const int64_t width = model.width;
  const ParameterScope block_scope = scope / "blocks";
  std::vector<CnnBlock> blocks = {
      GatedBlock(block_scope / 0, 1, width / 8, 3, {2, 2}),          //  16 × 314 × 64
      GatedBlock(block_scope / 1, width / 8, width / 4, 3, {2, 2}),  //  32 × 157 × 32
      GatedBlock(block_scope / 2, width / 4, width / 2, 3, {1, 2}),  //  64 × 157 × 16
      GatedBlock(block_scope / 3, width / 2, width, 3, {1, 2}),      // 128 × 157 × 8
      GatedBlock(block_scope / 4, width, width, 3, {1, 2}),          // 128 × 157 × 4
      GatedBlock(block_scope / 5, width, width, 3, {1, 2}),          // 128 × 157 × 2
      GatedBlock(block_scope / 6, width, width, 3, {1, 2}),          // 128 × 157 × 1
  };
  return make_cnn_encoder(width, std::move(blocks));
}

std::unique_ptr<Encoder> make_crnn_2019_encoder(const ParameterScope& scope, const ModelSettings& model) {
  const int64_t width = model.width;
  const ParameterScope block_scope = scope / "blocks";
  std::vector<CnnBlock> blocks = {
      GatedBlock(block_scope / 0, 1, width, 3, {2, 4}),      // 64 × 432 × 16
      GatedBlock(block_scope / 1, width, width, 3, {2, 4}),  // 64 × 216 × 4
      GatedBlock(block_scope / 2, width, width, 3, {2, 4}),  // 64 × 108 × 1
  };
  return make_cnn_encoder(width, std::move(blocks));
}

}  // namespace

std::vector<Architecture> list_crnn_architectures() {
  return {
      {.name = "crnn", .make_encoder = make_crnn_encoder, .sequence_model = SequenceModelKind::kBiGru},
      {.name = "crnn_2019",
       .make_encoder = make_crnn_2019_encoder,
       .sequence_model = SequenceModelKind::kBiGru,
       .mel_bin_count = 64,
       .time_pooling = 8},
  };
}

}  // namespace sed
