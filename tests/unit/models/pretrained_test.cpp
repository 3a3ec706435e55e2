#include "models/pretrained.h"

#include <ATen/ATen.h>

#include "parity/model_fixtures.h"
#include "support/support.h"

namespace sed {
namespace {

TEST(PretrainedBackbone, RejectsInvalidWeightsAndUnsupportedNetworks) {
  const TemporaryDirectory directory;
  NamedTensors backbone = extract_by_prefix("backbone.", make_uninitialised_network().parameter_store().state_dict());
  const auto capture_load_error = [&](const Network& network) {
    write_safetensors(directory / "weights", {"any", 1}, {.tensors = backbone});
    return capture_input_error([&] { load_backbone(directory / "weights", network); });
  };
  EXPECT_THAT(capture_load_error(make_uninitialised_network("crnn")), HasSubstr("only efficientnet_b2 has a backbone"));
  backbone.at("bn1.bias")[0] = NAN;
  EXPECT_THAT(capture_load_error(make_uninitialised_network()), HasSubstr("'bn1.bias' is not finite"));
  backbone.erase("blocks.2.0.conv_dw.weight");
  EXPECT_THAT(capture_load_error(make_uninitialised_network()), HasSubstr("has no tensor 'blocks.2.0.conv_dw.weight'"));
}

}  // namespace
}  // namespace sed
