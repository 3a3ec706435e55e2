#include "models/cnn_encoder.h"
#include "models/registry.h"
#include "nn/dynamic_conv.h"

// This project's own architecture. Its input has far fewer frames and mel bins than the papers' networks, which leaves
// compute for more channels.
namespace sed {
namespace {

template <class ConvLayer>
CnnBlock make_conv_block(const ParameterScope& scope, int64_t in_channels, int64_t out_channels,
                         int64_t time_pooling = 1) {
  return [conv = ConvLayer(scope / "conv", scope / "norm", in_channels, out_channels, 3), name = scope.prefix(),
          time_pooling](const at::Tensor& x, const ForwardContext& forward_context) {
    return dropout_pool(materialize_activation(relu(conv({x}, forward_context))),
                        {forward_context.get_layer_dropout(name), time_pooling, 2});
  };
}

// Trailing comments give each block's output shape, channels × frames × bins, at width 64 and for a 10 s clip with a 50
// ms hop.
template <class ConvLayer>
std::unique_ptr<Encoder> make_light_encoder(const ParameterScope& scope, const ModelSettings& model) {
  const int64_t width = model.width;
  const ParameterScope block_scope = scope / "blocks";
  std::vector<CnnBlock> blocks = {
      make_conv_block<ConvBatchNorm2d>(block_scope / 0, 1, width / 4),       // 16 × 201 × 32
      make_conv_block<ConvLayer>(block_scope / 1, width / 4, width / 2, 2),  // 32 × 100 × 16
      make_conv_block<ConvLayer>(block_scope / 2, width / 2, width / 2),     // 32 × 100 × 8
      make_conv_block<ConvLayer>(block_scope / 3, width / 2, width),         // 64 × 100 × 4
      make_conv_block<ConvLayer>(block_scope / 4, width, width),             // 64 × 100 × 2
      make_conv_block<ConvLayer>(block_scope / 5, width, width),             // 64 × 100 × 1
  };
  return make_cnn_encoder(width, std::move(blocks));
}

}  // namespace

std::vector<Architecture> list_light_crnn_architectures() {
  return {
      {.name = "light_crnn",
       .make_encoder = make_light_encoder<ConvBatchNorm2d>,
       .sequence_model = SequenceModelKind::kBiGru,
       .mel_bin_count = 64,
       .time_pooling = 2},
      {.name = "light_fdy",
       .make_encoder = make_light_encoder<DynamicConv2d>,
       .sequence_model = SequenceModelKind::kBiGru,
       .mel_bin_count = 64,
       .time_pooling = 2},
  };
}

}  // namespace sed
