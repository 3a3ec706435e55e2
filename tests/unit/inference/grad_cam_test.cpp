#include "inference/grad_cam.h"

#include <ATen/ATen.h>

#include "parity/model_fixtures.h"

namespace sed {
namespace {

// A channel's weight is its mean gradient, which is proportional to the derivative for an offset to the whole channel.
TEST(GradCamMap, MatchesFiniteDifferences) {
  at::manual_seed(0);
  constexpr size_t kBlockIndex = 2;
  constexpr int64_t kClassIndex = 1;
  constexpr int64_t kChannelCount = 8;
  constexpr double kStep = 1e-5;
  const Network network =
      make_random_network(make_ten_class_spec({.network = "crnn", .width = 16}), 0, {.precision = Precision::kFp64});
  const at::Tensor log_mel = at::randn({16, 128}, at::kDouble);
  at::Tensor activations;
  const auto compute_class_score = [&](const at::Tensor& channel_offsets) {
    const auto add_offsets = [&](size_t block_index, const at::Tensor& output) {
      if (block_index != kBlockIndex) return output;
      activations = output[0];
      return output + channel_offsets.view({-1, 1, 1});
    };
    return network(log_mel.unsqueeze(0), {.block_hook = add_offsets}).frame_probabilities.select(2, kClassIndex).sum();
  };
  const at::Tensor offsets = kStep * at::eye(kChannelCount, at::kDouble);
  const at::Tensor derivatives = at::empty({kChannelCount, 1, 1}, at::kDouble);
  for (int64_t channel = 0; channel < kChannelCount; ++channel)
    derivatives[channel].fill_((compute_class_score(offsets[channel]) - compute_class_score(-offsets[channel])) /
                               (2 * kStep));
  const at::Tensor weighted_sum = (derivatives * activations).sum(0) / activations[0].numel();
  ASSERT_GT(weighted_sum.max().item<double>(), 0);
  const at::Tensor actual = compute_grad_cam(network, log_mel, kClassIndex, kBlockIndex).to(at::kDouble);
  EXPECT_LT(compute_max_abs_difference(actual, weighted_sum.relu()), 1e-4 * weighted_sum.abs().max().item<double>());
}

}  // namespace
}  // namespace sed
