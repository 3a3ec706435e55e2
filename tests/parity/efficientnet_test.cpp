#include "models/efficientnet/efficientnet.h"

#include <ATen/ATen.h>

#include "models/pretrained.h"
#include "parity/model_fixtures.h"
#include "support/support.h"

namespace sed {
namespace {

/// Loads `weights_path` with `load_backbone` and compares the four feature maps with those in `expected_path`.
void expect_backbone_feature_maps(const fs::path& weights_path, const fs::path& expected_path) {
  const Network network = make_uninitialised_network();
  load_backbone(weights_path, network);
  ParameterStore parameter_store;
  const EfficientNet backbone(ParameterScope{parameter_store});
  parameter_store.allocate(at::kFloat);
  copy_tensors(extract_by_prefix("backbone.", network.parameter_store().state_dict()), parameter_store.state_dict(),
               "the network");
  const NamedTensors expected = read_safetensors(expected_path).tensors;
  const EfficientNet::FeatureMaps actual = backbone(expected.at("x"), {});
  for (size_t i = 0; i < actual.size(); ++i) {
    const at::Tensor feature_map = expected.at(format_string("scales.{}", i));
    expect_within_tolerance(format_string("scale {}", i),
                            compute_max_abs_difference(actual[i], feature_map) / feature_map.abs().max().item<double>(),
                            1e-4);
  }
}

TEST(EfficientNetParity, BackboneMatchesTimmWithRgbWeights) {
  const TemporaryDirectory directory;
  run_oracle({"timm_backbone", directory / "weights", directory / "expected"});
  expect_backbone_feature_maps(directory / "weights", directory / "expected");
}

TEST(EfficientNetParity, BackboneMatchesPslaWithConvertedWeights) {
  const TemporaryDirectory directory;
  run_oracle({"psla_backbone", directory / "weights", directory / "expected"});
  expect_backbone_feature_maps(directory / "weights", directory / "expected");
}

}  // namespace
}  // namespace sed
