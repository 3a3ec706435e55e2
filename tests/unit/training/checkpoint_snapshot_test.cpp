#include "training/checkpoint_snapshot.h"

#include <ATen/ATen.h>

#include "support/gpu.h"

namespace sed {
namespace {

TEST(CheckpointSnapshot, CopiesEveryDtypeAndLayoutFromGpu) {
  SKIP_WITHOUT_ANY_GPU();
  at::manual_seed(0);
  // In name order, an odd number of floats precedes the 8-byte types.
  const NamedTensors expected = {{"a", at::randn({3})},
                                 {"b", at::scalar_tensor(7, at::kLong)},
                                 {"c", at::randn({2, 3, 5, 7}).contiguous(at::MemoryFormat::ChannelsLast)},
                                 {"d", at::randn({5, 2}, at::kDouble).t()}};
  const at::Device device = make_gpu_context().device;
  NamedTensors state;
  for (const auto& [name, tensor] : expected) state[name] = tensor.clone().to(device);
  const NamedTensors snapshot = copy_to_host(state);
  for (const auto& [name, tensor] : state) tensor.zero_();
  for (const auto& [name, tensor] : expected) {
    EXPECT_TRUE(snapshot.at(name).is_contiguous()) << name;
    EXPECT_TRUE(snapshot.at(name).equal(tensor)) << name;
  }
}

TEST(CheckpointSnapshot, DetectsNonFiniteValues) {
  for (const at::ScalarType dtype : {at::kFloat, at::kDouble}) {
    const NamedTensors state = {{"count", at::ones({}, at::kLong)}, {"weight", at::ones({2, 3}, dtype)}};
    EXPECT_TRUE(are_all_finite(state));
    for (const double value : {NAN, -INFINITY}) {
      state.at("weight")[1][2] = value;
      EXPECT_FALSE(are_all_finite(state)) << value;
    }
  }
}

}  // namespace
}  // namespace sed
