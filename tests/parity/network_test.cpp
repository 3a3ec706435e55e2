#include "models/network.h"

#include <ATen/ATen.h>

#include "audio/clip_reader.h"
#include "features/log_mel.h"
#include "inference/ensemble.h"
#include "models/model_file.h"
#include "parity/model_fixtures.h"
#include "support/corpus.h"

namespace sed {
namespace {

void expect_pytorch_outputs(const ModelSettings& model, int frame_count) {
  const TemporaryDirectory directory;
  run_oracle({"outputs", directory / "a", model.network, std::to_string(model.width), std::to_string(frame_count),
              model.gru_relu ? "relu" : "none"});
  const NamedTensors expected = read_safetensors(directory / "a").tensors;
  const Network network(make_ten_class_spec(model), {});
  ASSERT_EQ(network.parameter_store().state_dict().size(), extract_by_prefix("weights.", expected).size());
  copy_tensors(extract_by_prefix("weights.", expected), network.parameter_store().state_dict(), "the reference");
  for (const auto& [mode, forward_context] :
       {std::pair<std::string, ForwardContext>{"inference", {}}, {"training", {.global_batch = GlobalBatch{{}, 3}}}}) {
    const Prediction actual = network(expected.at("x"), forward_context);
    expect_within_tolerance(
        mode + " frames", compute_max_abs_difference(actual.frame_probabilities, expected.at(mode + ".frames")), 1e-5);
    expect_within_tolerance(mode + " tags",
                            compute_max_abs_difference(actual.clip_probabilities, expected.at(mode + ".tags")), 1e-5);
  }
  expect_within_tolerance(
      "running statistics",
      compute_max_abs_difference(network.parameter_store().state_dict(), extract_by_prefix("after.", expected)), 1e-5);

  const Network fp64_network(make_ten_class_spec(model), {.precision = Precision::kFp64});
  copy_tensors(extract_by_prefix("weights.", expected), fp64_network.parameter_store().state_dict(), "the reference");
  const NamedTensors gradients = compute_test_gradients(fp64_network, expected.at("x").slice(1, 0, 43), 0);
  expect_within_tolerance("gradients", compute_max_abs_difference(gradients, extract_by_prefix("gradients.", expected)),
                          1e-6);
}

class PyTorchParityTest : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(, PyTorchParityTest, testing::ValuesIn(list_network_names()), get_network_test_name);

TEST_P(PyTorchParityTest, MatchesPyTorchAtPublishedSize) {
  if (GetParam() == "crnn_2019") {
    expect_pytorch_outputs({.network = GetParam(), .width = 64}, 864);
  } else {
    expect_pytorch_outputs({.network = GetParam()}, 628);
  }
}

TEST(NetworkParity, MatchesPyTorchWithNarrowWidthAndOddFrameCount) {
  expect_pytorch_outputs({.width = 24, .gru_relu = false}, 203);
  expect_pytorch_outputs({.network = "ska_rcrnn", .width = 48}, 203);
}

TEST(ModelFileParity, PyTorchReproducesScoresFromModelFile) {
  const TemporaryDirectory directory;
  const ModelSpec spec{.features = {.clip_seconds = 2, .hop_samples = 256, .mel_scale = "htk"},
                       .normalisation = {-5, 3},
                       .model = {.width = 16, .gru_relu = false},
                       .classes = {"<b>", "a\"é"}};
  save_model(directory / "model", spec,
             {make_random_network(spec, 1).parameter_store().state_dict(),
              make_random_network(spec, 2).parameter_store().state_dict()});
  write_audio(directory / "a.wav", make_tone(900, 0.5, 1, 2), 16'000);
  run_oracle({"run_model", directory / "scores", directory / "model", directory / "a.wav"});

  const std::vector<Network> members = load_model(directory / "model", {});
  ASSERT_EQ(members.size(), 2);
  EXPECT_EQ(members[1].spec().classes, spec.classes);
  std::vector<float> clip(32'000);
  ClipReader(directory / "a.wav", members[0].spec().features).read_clip(clip);
  const at::Tensor x = LogMel(members[0].spec().features)(clip).to(at::kHalf).unsqueeze(0);
  EXPECT_LT(compute_max_abs_difference(
                compute_ensemble_mean({members[0].predict_frame_scores(x), members[1].predict_frame_scores(x)}),
                read_safetensors(directory / "scores").tensors.at("frames")),
            1e-4);
}

}  // namespace
}  // namespace sed
