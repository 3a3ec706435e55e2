#include "models/cnn_encoder.h"

namespace sed {
namespace {

class CnnEncoder final : public Encoder {
 public:
  CnnEncoder(int64_t channel_count, std::vector<CnnBlock> blocks)
      : channel_count_(channel_count), blocks_(std::move(blocks)) {}

  [[nodiscard]] at::Tensor forward(const at::Tensor& features, const ForwardContext& forward_context) const override {
    at::Tensor x = features.unsqueeze(3).permute({0, 3, 1, 2});  // [batch, 1, frames, mel_bins], channels-last
    for (size_t index = 0; index < blocks_.size(); ++index)
      x = forward_context.apply_block_hook(index, blocks_[index](x, forward_context));
    return x.squeeze(3).transpose(1, 2);
  }

  [[nodiscard]] int64_t channel_count() const override { return channel_count_; }
  [[nodiscard]] size_t block_count() const override { return blocks_.size(); }

 private:
  int64_t channel_count_;
  std::vector<CnnBlock> blocks_;
};

}  // namespace

std::unique_ptr<Encoder> make_cnn_encoder(int64_t channel_count, std::vector<CnnBlock> blocks) {
  return std::make_unique<CnnEncoder>(channel_count, std::move(blocks));
}

}  // namespace sed
