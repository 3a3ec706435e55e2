#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <csignal>
#include <future>

#include "annotations/labels.h"
#include "features/log_mel.h"
#include "models/model_file.h"
#include "sed_dist/model.h"
#include "support/corpus.h"

namespace sed {
namespace {

/// Returns one 0.5 s tone per second, at varying frequencies. Times and frequencies do not depend on `sample_rate`.
std::vector<float> generate_tone_sequence(double seconds, int sample_rate) {
  std::vector<float> samples;
  for (int second = 0; second < seconds; ++second) {
    const std::vector<float> segment = make_tone(300 + 700 * (second % 7), 0.2, 0.7, 1, sample_rate, RngKey(second));
    samples.append_range(segment);
  }
  samples.resize(std::llround(seconds * sample_rate));
  return samples;
}

/// Saves random weights, with batch norm statistics fitted to the tone sequence so that scores depend on every layer.
void save_calibrated_model(const fs::path& path, ModelSpec spec, int member_count) {
  at::manual_seed(0);
  spec.classes = {"<b>", "a\"b", "né"};
  spec.normalisation = {-10, 20, std::vector<double>(spec.features.bands, -10),
                        std::vector<double>(spec.features.bands, 20)};
  spec.normalisation.band_means[5] = 0;
  const at::Tensor log_mel = LogMel(spec.features)(generate_tone_sequence(spec.features.clip_seconds,
                                                                          static_cast<int>(spec.features.sample_rate)))
                                 .unsqueeze(0);
  std::vector<NamedTensors> state_dicts;
  for (int member = 0; member < member_count; ++member) {
    const Network network(spec, {});
    network.parameter_store().init_xavier_uniform(RngKey(member));
    for (const auto& [name, tensor] : network.parameter_store().named_parameters()) {
      if (tensor.dim() == 1) tensor.add_(at::randn_like(tensor), 0.05);
      if (name == "frame_head.weight") tensor.mul_(10);
    }
    for (int iteration = 0; iteration < 25; ++iteration)
      std::ignore = network(log_mel, {.global_batch = GlobalBatch{{}, 1}});
    network.parameter_store()
        .state_dict()
        .at("frame_head.bias")
        .sub_(network(log_mel, {}).frame_probabilities[0].logit().mean(0));
    state_dicts.push_back(network.parameter_store().state_dict());
  }
  save_model(path, spec, state_dicts);
}

Events read_first_clip_events(const fs::path& table) {
  ClassVocabulary vocabulary;
  return read_labels(table, LabelKind::kStrong, vocabulary).at(0).events;
}

class OnnxRuntimeExportTest : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(, OnnxRuntimeExportTest,
                         testing::Values("crnn", "crnn_2019", "efficientnet_b2", "light_crnn", "light_fdy", "rcrnn",
                                         "rcrnn_no_cbam", "ska_rcrnn"),
                         [](const auto& param_info) { return param_info.param; });

// Together, the parameter values cover every front end, normalisation and post-processing filter, and an ensemble.
TEST_P(OnnxRuntimeExportTest, ScoresMatchDetect) {
  ModelSpec spec{.features = {.clip_seconds = 2}, .model = {.network = GetParam(), .width = 32}};
  if (GetParam() == "crnn") {
    spec.model.normalise = "clip";
    spec.rules = {{.median_frames = 101}};
  } else if (GetParam() == "crnn_2019") {
    spec.features = {.sample_rate = 44'100, .clip_seconds = 2, .hop_samples = 511, .bands = 64};
    spec.model.normalise = "band";
  } else if (GetParam() == "efficientnet_b2") {
    spec.features = {.clip_seconds = 2, .window_samples = 400, .hop_samples = 160, .mel_scale = "kaldi"};
  } else if (GetParam() == "ska_rcrnn") {
    spec.features = {.clip_seconds = 2, .hop_samples = 256, .mel_scale = "htk"};
    spec.rules = {{.median_frames = 1}};
  } else if (GetParam().starts_with("light")) {
    spec.features = {.clip_seconds = 2, .window_samples = 1024, .hop_samples = 400, .bands = 64};
    spec.model.mask_by_tags = GetParam() == "light_fdy";
    spec.rules = {{0.5, 1, 2, 1.2}, {0.5, 5}, {0.5, 3, 4, 3}};
  }
  const TemporaryDirectory directory;
  save_calibrated_model(directory / "model.safetensors", spec, GetParam() == "rcrnn" ? 3 : 1);
  const auto sample_rate = static_cast<int>(spec.features.sample_rate);
  for (const double seconds : {0.05, 1.3, 2.0, 2.01, 2.1, 7.77})
    write_audio(directory / format_string("audio/{}.wav", seconds), generate_tone_sequence(seconds, sample_rate),
                sample_rate);
  write_audio(directory / "audio/silence.wav", std::vector<float>(sample_rate), sample_rate);
  run_checked(make_program_command("sed_dist") + StringList{"export", "--model", directory / "model.safetensors"});
  run_checked(make_program_command("sed_dist") + StringList{"detect", "--model", directory / "model.safetensors",
                                                            directory / "audio", "--scores", directory / "scores"});

  const Json comparison = Json::parse(
      run_oracle({"run_onnx", directory / "model.onnx", directory / "audio", directory / "scores"}).stdout_text);
  expect_within_tolerance("scores", comparison["scores"], 1e-3);
  EXPECT_LT(comparison["times"], 1e-9);
  EXPECT_EQ(comparison["propagates_nan"], true);
  EXPECT_GT(comparison["variation"], 0.02) << "nearly constant scores would make the comparison vacuous";
  EXPECT_EQ(comparison["classes"], Json({"<b>", "a\"b", "né"}));
}

class DeploymentTest : public testing::Test {
 protected:
  DeploymentTest() {
    save_calibrated_model(
        directory_ / "model.safetensors",
        {.features = {.clip_seconds = 2}, .model = {.width = 16}, .rules = {{0.5}, {0.4, 1, 3, 1.5}, {0.6, 3}}}, 2);
    write_audio(directory_ / "kitchen.wav", samples_, 16'000, 1, "float");
    expected_events_ = read_first_clip_events(directory_.create_file(
        "detect.tsv", run_checked(make_program_command("sed_dist") +
                                  StringList{"detect", "--model", directory_ / "", directory_ / "kitchen.wav"})
                          .stdout_text));
  }

  static Events convert_events(const std::vector<sed_dist::Event>& events) {
    Events converted;
    for (const auto& [onset, offset, label] : events) converted.push_back({onset, offset, label});
    return converted;
  }

  TemporaryDirectory directory_;
  std::vector<float> samples_ = generate_tone_sequence(21.5, 16'000);
  Events expected_events_;
};

TEST_F(DeploymentTest, DetectThresholdAppliesToAllClasses) {
  const auto run_detect = [&](const char* model_name, const StringList& options) {
    return run_subprocess(make_program_command("sed_dist") +
                          StringList{"detect", "--model", directory_ / model_name, directory_ / "kitchen.wav"} +
                          options);
  };
  save_calibrated_model(
      directory_ / "lower.safetensors",
      {.features = {.clip_seconds = 2}, .model = {.width = 16}, .rules = {{0.3}, {0.3, 1, 3, 1.5}, {0.3, 3}}}, 2);
  const std::string event_table = run_detect("model.safetensors", {"--threshold", "0.3"}).stdout_text;
  EXPECT_EQ(event_table, run_detect("lower.safetensors", {}).stdout_text);
  EXPECT_NE(event_table, run_detect("model.safetensors", {}).stdout_text);
  for (const char* invalid_threshold : {"30", "0,3", "nan", ""})
    EXPECT_EQ(run_detect("model.safetensors", {"--threshold", invalid_threshold}).exit_status, 2) << invalid_threshold;
}

TEST_F(DeploymentTest, DocumentedPythonExampleMatchesDetect) {
  ASSERT_GT(expected_events_.size(), 5);
  run_checked(make_program_command("sed_dist") + StringList{"export", "--model", directory_ / ""});
  const std::string printed_table =
      run_oracle({"run_example", get_source_directory() / "docs/deploying.md", directory_ / ""}).stdout_text;
  EXPECT_EQ(read_first_clip_events(directory_.create_file("kitchen.txt", printed_table)), expected_events_);
}

TEST_F(DeploymentTest, ExportDoesNotOverwriteOtherFiles) {
  const StringList command = make_program_command("sed_dist") + StringList{"export", "--model", directory_ / ""};
  run_checked(command);
  run_checked(command);
  EXPECT_EQ(run_subprocess(command + StringList{"--out", directory_ / "model.safetensors"}).exit_status, 2);
  EXPECT_THAT(
      run_subprocess(command + StringList{"--out", directory_.create_file("user.onnx", "user data")}).stderr_text,
      HasSubstr("not overwritten"));
  EXPECT_EQ(read_file_bytes(directory_ / "user.onnx"), "user data");
}

TEST_F(DeploymentTest, LibraryMatchesDetectOnConcurrentThreads) {
  ASSERT_GT(expected_events_.size(), 5);
  const sed_dist::Model model(directory_ / "");
  EXPECT_THAT(model.classes(), ElementsAre("<b>", "a\"b", "né"));
  auto file_events = std::async(std::launch::async, [&] { return model.detect(directory_ / "kitchen.wav"); });
  EXPECT_EQ(convert_events(model.detect(samples_.data(), samples_.size(), 16'000)), expected_events_);
  EXPECT_EQ(convert_events(file_events.get()), expected_events_);

  const std::vector<float> samples_48khz = generate_tone_sequence(5, 48'000);
  write_audio(directory_ / "48khz.wav", samples_48khz, 48'000, 1, "float");
  EXPECT_EQ(convert_events(model.detect(samples_48khz.data(), samples_48khz.size(), 48'000)),
            convert_events(model.detect(directory_ / "48khz.wav")));
}

std::vector<void (*)(int)> list_signal_handlers() {
  std::vector<void (*)(int)> handlers;
  for (const int signal_number : {SIGINT, SIGTERM, SIGUSR1, SIGBUS, SIGXFSZ}) {
    struct sigaction action{};
    ::sigaction(signal_number, nullptr, &action);
    handlers.push_back(action.sa_handler);
  }
  return handlers;
}

/// Sets each class's threshold to its median score on `samples`, with no filter, so that rounding changes the events.
void set_thresholds_to_median_scores(const fs::path& path, std::span<const float> samples) {
  const Network network = std::move(load_model(path, {}).at(0));
  ModelSpec spec = network.spec();
  const at::Tensor log_mel = LogMel(spec.features)(samples.first(spec.features.get_clip_sample_count())).unsqueeze(0);
  const at::Tensor medians = std::get<0>(network.predict_frame_scores(log_mel)[0].median(0));
  spec.rules.clear();
  for (const at::Tensor& median : medians.unbind())
    spec.rules.push_back({.threshold = median.item<double>(), .median_frames = 1});
  save_model(path, spec, {network.parameter_store().state_dict()});
}

TEST_F(DeploymentTest, LibraryRunsModelsWithDifferentOptionsConcurrently) {
  const std::vector<float> noise = make_tone(0, 0, 0, 20, 16'000, RngKey(0));
  write_audio(directory_ / "kitchen.wav", noise, 16'000, 1, "float");
  set_thresholds_to_median_scores(directory_ / "model.safetensors", noise);
  const auto run_detect = [&](const std::string& precision) {
    const StringList arguments = {"detect",  "--precision",   precision,
                                  "--model", directory_ / "", directory_ / "kitchen.wav"};
    const ProcessResult result =
        run_checked(StringList{"env", "OMP_NUM_THREADS=1"} + make_program_command("sed_dist") + arguments);
    return read_first_clip_events(directory_.create_file(precision + ".tsv", result.stdout_text));
  };
  const Events bf16_events = run_detect("bf16");
  const Events fp64_events = run_detect("fp64");
  EXPECT_NE(bf16_events, fp64_events) << "equal events would not show which precision a model uses";

  const auto get_new_thread_count = [] { return std::async(std::launch::async, at::get_num_threads).get(); };
  const int default_thread_count = get_new_thread_count();
  const auto signal_handlers = list_signal_handlers();
  const sed_dist::Model bf16_model(directory_ / "", {.precision = sed_dist::Precision::kBf16, .thread_count = 1});
  const sed_dist::Model fp64_model(directory_ / "", {.precision = sed_dist::Precision::kFp64, .thread_count = 3});
  const auto expect_events = [&](const sed_dist::Model& model, const Events& expected) {
    const ThreadCountGuard caller_thread_count(2);
    EXPECT_EQ(convert_events(model.detect(directory_ / "kitchen.wav")), expected);
    EXPECT_EQ(at::get_num_threads(), 2);
  };
  expect_events(bf16_model, bf16_events);
  expect_events(fp64_model, fp64_events);
  auto concurrent_call = std::async(std::launch::async, [&] { expect_events(fp64_model, fp64_events); });
  expect_events(bf16_model, bf16_events);
  concurrent_call.get();
  EXPECT_EQ(get_new_thread_count(), default_thread_count);
  EXPECT_EQ(list_signal_handlers(), signal_handlers);
}

TEST(Library, LinksNoMpiHdf5OrPrometheus) {
  const fs::path library = fs::read_symlink("/proc/self/exe").parent_path() / "../lib/libsed_dist.so";
  EXPECT_THAT(run_checked({"ldd", library}).stdout_text,
              AllOf(HasSubstr("libtorch_cpu"), Not(HasSubstr("libmpi")), Not(HasSubstr("libhdf5")),
                    Not(HasSubstr("libprometheus"))));
}

TEST_F(DeploymentTest, LibraryThrowsDescriptiveErrors) {
  const auto throws_message = [](const char* text) { return testing::ThrowsMessage<std::exception>(HasSubstr(text)); };
  const sed_dist::Model model(directory_ / "");
  const float nan_sample = NAN;
  EXPECT_THAT([&] { return sed_dist::Model(directory_ / "kitchen.wav"); }, throws_message("kitchen.wav"));
  EXPECT_THAT([&] { return sed_dist::Model(directory_ / "", {.thread_count = -1}); }, throws_message("thread_count"));
  EXPECT_THAT([&] { return model.detect(directory_ / "absent.wav"); }, throws_message("absent.wav: missing"));
  EXPECT_THAT([&] { return model.detect(&nan_sample, 1, 16'000); }, throws_message("not finite"));
  EXPECT_THAT([&] { return model.detect(nullptr, 0, 16'000); }, throws_message("no samples"));
  EXPECT_THAT([&] { return model.detect(samples_.data(), 100, 0); }, throws_message("0 Hz"));
}

}  // namespace
}  // namespace sed
