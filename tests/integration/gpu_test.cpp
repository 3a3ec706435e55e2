#include "support/gpu.h"

#include <csignal>

#include "distributed/topology.h"
#include "support/corpus.h"

namespace sed {
namespace {

using testing::ContainsRegex;

/// Enables every per-step random operation, at a model.width that all CUDA kernels support.
StringList make_stochastic_settings() {
  return {"model.width=64",           "model.dropout=0.5",        "features.clip_seconds=0.3",
          "stage1.teacher_noise=snr", "stage1.mixup=true",        "stage1.learning_rate=0.0001",
          "stage2.mixup=true",        "stage2.shift=true",        "stage2.specaugment=true",
          "stage1.epochs=1",          "stage1.steps_per_epoch=4", "stage2.epochs=2",
          "stage2.steps_per_epoch=3", "stage2.betas=[0.7]"};
}

StringList make_gpu_settings(const StringList& overrides = {}) {
  return make_stochastic_settings() + StringList{"run.device=" + get_test_gpu_name()} + overrides;
}

StringList make_optimised_gpu_settings(const StringList& overrides = {}) {
  return make_gpu_settings({"run.cuda_kernels=true", "run.cuda_graphs=true"}) + overrides;
}

double compute_final_loss_difference(const TinyCorpus& corpus, const std::string& first_run,
                                     const std::string& second_run) {
  const auto read_final_loss = [&](const std::string& name) {
    return read_training_log(corpus.get_output_path(name) / "stage1").back()["loss"].get<double>();
  };
  return std::abs(read_final_loss(first_run) - read_final_loss(second_run));
}

bool are_run_files_equal(const TinyCorpus& corpus, const std::string& first_run, const std::string& second_run,
                         const std::string& file) {
  return read_file_bytes(corpus.get_output_path(first_run) / file) ==
         read_file_bytes(corpus.get_output_path(second_run) / file);
}

TEST(GpuCommands, Fp64EnsembleMatchesCpu) {
  SKIP_WITHOUT_ANY_GPU();
  const TinyCorpus corpus;
  run_checked(corpus.make_command(0, "ensemble", "cpu",
                                  make_stochastic_settings() + StringList{"precision=fp64", "run.device=cpu"}));
  const ProcessResult outcome =
      run_checked(corpus.make_command(0, "run", "gpu", make_gpu_settings({"precision=fp64"})));
  EXPECT_THAT(outcome.stderr_text, ContainsRegex("fold0 epoch 2/2.*fold1 epoch 1/2"))
      << "a worker must finish one job before it starts the next";
  expect_within_tolerance("losses", compute_final_loss_difference(corpus, "cpu", "gpu"), 1e-6);
  expect_within_tolerance(
      "weights",
      compute_max_abs_difference(read_safetensors(corpus.get_output_path("cpu") / "model.safetensors").tensors,
                                 read_safetensors(corpus.get_output_path("gpu") / "model.safetensors").tensors),
      1e-6);
}

TEST(GpuCommands, ResultsAreBitwiseEqualAcrossExecutionOptions) {
  SKIP_WITHOUT_ANY_GPU();
  const TinyCorpus corpus;
  const StringList two_epochs = {"stage1.epochs=2"};
  const ProcessResult baseline = run_checked(
      corpus.make_command(0, "ensemble", "baseline",
                          make_optimised_gpu_settings({"run.cuda_graphs=false", "run.resident=false"}) + two_epochs));
  EXPECT_THAT(baseline.stderr_text, HasSubstr("stay in host memory"));
  run_checked(corpus.make_command(0, "stage1", "optimised", make_optimised_gpu_settings()));
  const ProcessResult optimised = run_checked(corpus.make_command(
      0, "ensemble", "optimised", make_optimised_gpu_settings({"run.jobs_per_rank=2"}) + two_epochs));
  EXPECT_THAT(optimised.stderr_text, Not(HasSubstr("stay in host memory")));
  EXPECT_TRUE(are_run_files_equal(corpus, "baseline", "optimised", "stage1/log.jsonl"));
  EXPECT_TRUE(are_run_files_equal(corpus, "baseline", "optimised", "model.safetensors"));
}

class TwoRanksOnOneGpuTest : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(, TwoRanksOnOneGpuTest, testing::Values("nccl", "mpi"),
                         [](const auto& param_info) { return param_info.param; });

// On an emulated GPU, a graph can capture an MPI all-reduce, which is also used in place of NCCL.
TEST_P(TwoRanksOnOneGpuTest, LossesMatchCpu) {
  SKIP_WITHOUT_ANY_GPU();
  const TinyCorpus corpus;
  const StringList common_settings = {"precision=fp32", "model.network=ska_rcrnn"};
  run_checked(corpus.make_command(0, "stage1", "cpu",
                                  make_stochastic_settings() + common_settings + StringList{"run.device=cpu"}));
  const StringList gpu_sharing_settings = {"run.ranks_per_gpu=2", "run.gpu_sums=" + GetParam(),
                                           "run.deadline_seconds=60"};
  run_checked(
      StringList{"env", "CUDA_VISIBLE_DEVICES=" + get_first_visible_gpu()} +
      corpus.make_command(2, "stage1", "gpu", make_optimised_gpu_settings(common_settings + gpu_sharing_settings)));
  expect_within_tolerance("losses", compute_final_loss_difference(corpus, "cpu", "gpu"), 1e-4);
}

TEST(GpuCommands, RanksStopAtNextSignalCheckAndResumeBitwiseIdentically) {
  SKIP_WITHOUT_ANY_GPU();
  const TinyCorpus corpus;
  const StringList settings =
      make_gpu_settings({"model.network=crnn", "model.width=8", "stage1.steps_per_epoch=100", "run.ranks_per_gpu=2",
                         "run.gpu_sums=mpi", "run.checkpoint_seconds=0"});
  run_checked(corpus.make_command(2, "stage1", "baseline", settings));
  Subprocess job(corpus.make_command(2, "stage1", "stopped", settings));
  const fs::path checkpoint_path = corpus.get_output_path("stopped") / "stage1/checkpoint.safetensors";
  ASSERT_TRUE(wait_until([&] { return fs::exists(checkpoint_path); }));
  job.send_signal(SIGUSR1);
  ASSERT_EQ(job.wait().exit_status, 75);
  const int64_t step = Json::parse(read_safetensors(checkpoint_path).metadata.at("progress")).at("step");
  EXPECT_EQ(step % 32, 0) << step;
  run_checked(corpus.make_command(2, "stage1", "stopped", settings));
  EXPECT_TRUE(are_run_files_equal(corpus, "baseline", "stopped", "stage1/student.safetensors"));
}

TEST(GpuCommands, DetectMatchesCpu) {
  SKIP_WITHOUT_ANY_GPU();
  const TinyCorpus corpus;
  run_checked(corpus.make_command(0, "stage1", "run", {"run.device=cpu"}));
  const auto run_detect = [&](const std::string& device) {
    const StringList options = {"--model", corpus.get_output_path("run") / "stage1/student.safetensors", "--precision",
                                "fp64"};
    const StringList command = make_program_command("sed_dist") +
                               StringList{"detect", "--cuda-graphs", "--device", device, corpus.get_data_directory()};
    return run_checked(StringList{"env", "OMP_NUM_THREADS=3"} + command + options).stdout_text;
  };
  const std::string expected = run_detect("cpu");
  ASSERT_GT(count_occurrences(expected, "\n"), 10);
  EXPECT_EQ(run_detect(get_test_gpu_name()), expected);
}

TEST(GpuCommands, CapturedStepWithNcclMatchesSingleGpu) {
  SKIP_WITHOUT_REAL_GPU();
  const TinyCorpus corpus;
  run_checked(corpus.make_command(0, "stage1", "single_rank", make_gpu_settings({"precision=fp64"})));
  run_checked(corpus.make_command(get_gpu_count() > 1 ? get_gpu_count() : 0, "stage1", "nccl",
                                  make_gpu_settings({"precision=fp64", "run.cuda_graphs=true", "run.gpu_sums=nccl"})));
  expect_within_tolerance("losses", compute_final_loss_difference(corpus, "single_rank", "nccl"), 1e-6);
}

TEST(GpuCommands, DoctorChecksEachKernel) {
  SKIP_WITHOUT_ANY_GPU();
  const std::string text =
      run_checked(make_program_command("sed_dist") + StringList{"doctor", "--device", get_test_gpu_name()}).stdout_text;
  EXPECT_THAT(text, AllOf(HasSubstr("CUDA kernels agree"), HasSubstr("gate"), HasSubstr("GRU")));
  EXPECT_THAT(text, ContainsRegex("\n  rcrnn +none\n"));
}

TEST(GpuCommands, BenchListsFallbackOperators) {
  SKIP_WITHOUT_ANY_GPU();
  const auto list_fallbacks = [](const std::string& width) {
    const StringList options = {"--device",
                                get_test_gpu_name(),
                                "--cuda-kernels",
                                "--task",
                                "inference",
                                "--batch",
                                "1",
                                "--frames",
                                "10",
                                "--steps",
                                "1",
                                "--width",
                                width};
    return Json::parse(run_checked(make_program_command("sed_dist") + StringList{"bench"} + options).stdout_text)
        .at("fallbacks")
        .get<StringList>();
  };
  EXPECT_THAT(list_fallbacks("64"), testing::IsEmpty());
  EXPECT_THAT(list_fallbacks("136"), testing::IsSupersetOf({"gru (136 channels)", "gate (17 channels)"}));
}

TEST(GpuCommands, OutOfMemoryErrorIncludesHint) {
  SKIP_WITHOUT_REAL_GPU();
  const ProcessResult outcome = run_subprocess(
      make_program_command("sed_dist") + StringList{"bench", "--device", "cuda", "--batch", "8192", "--width", "1024"});
  EXPECT_EQ(outcome.exit_status, 1);
  EXPECT_THAT(outcome.stderr_text, HasSubstr("run.resident=false"));
}

TEST(DeviceErrorHint, CoversOutOfMemoryAndUnsupportedGpu) {
  const auto format_message = [](const char* message) {
    return format_error_with_hint(c10::OutOfMemoryError({"f", "file", 1}, message));
  };
  EXPECT_THAT(format_message("CUDA out of memory. Tried to allocate 2.00 GiB\nMore"),
              AllOf(HasSubstr("run.resident=false"), testing::EndsWith("2.00 GiB")));
  EXPECT_THAT(format_message("CUDA error: CUBLAS_STATUS_ALLOC_FAILED"), HasSubstr("nvidia-smi"));
  EXPECT_THAT(format_message("CUDA error: no kernel image is available"), HasSubstr("TORCH_CUDA_ARCH_LIST"));
  EXPECT_EQ(format_error_with_hint(InputError("cannot read out of memory.wav")), "cannot read out of memory.wav");
}

TEST(GpuAssignment, AssignsDistinctGpuToEachRank) {
  const StringList all_gpus = {"a", "b", "c"};
  for (int rank = 0; rank < 3; ++rank) {
    EXPECT_EQ(assign_gpu({all_gpus, all_gpus, all_gpus}, rank, 1, "node").device_index, rank);
    // With --gpus-per-task=1, each rank sees another GPU at index 0.
    const GpuAssignment isolated = assign_gpu({{"a"}, {"b"}, {"c"}}, rank, 1, "node");
    EXPECT_EQ(isolated.device_index, 0);
    EXPECT_EQ(isolated.rank_count, 1);
    EXPECT_FALSE(isolated.is_any_gpu_shared);
  }
  // Two GPUs on one node, and one on another.
  EXPECT_EQ(assign_gpu({{"a", "b"}, {"c"}, {"a", "b"}}, 2, 1, "node").device_index, 1);
}

TEST(GpuAssignment, SharesAGpuOnlyIfAllowed) {
  const std::vector<StringList> visible_gpus = {{"a", "b"}, {"a", "b"}, {"a", "b"}};
  EXPECT_EQ(assign_gpu(visible_gpus, 2, 2, "node").device_index, 0);
  EXPECT_EQ(assign_gpu(visible_gpus, 2, 2, "node").rank_count, 2);
  EXPECT_EQ(assign_gpu(visible_gpus, 1, 2, "node").rank_count, 1);
  EXPECT_TRUE(assign_gpu(visible_gpus, 1, 2, "node").is_any_gpu_shared);
  EXPECT_THAT(capture_input_error([&] { assign_gpu(visible_gpus, 0, 1, "node"); }),
              AllOf(HasSubstr("2 ranks on node"), HasSubstr("one rank for each GPU")));
  EXPECT_THAT(capture_input_error([] { assign_gpu({{"a"}, {}}, 1, 1, "node"); }),
              HasSubstr("no GPU for rank 1 on node"));
}

TEST(ComputeCapability, MinimumIsTuring) {
  EXPECT_THAT(capture_input_error([] { validate_compute_capability("Tesla V100", 7, 0); }),
              AllOf(HasSubstr("Tesla V100 is too old"), HasSubstr("is 7.0"), HasSubstr("7.5")));
  EXPECT_NO_THROW(validate_compute_capability("Tesla T4", 7, 5));
  EXPECT_NO_THROW(validate_compute_capability("B200", 10, 0));
}

}  // namespace
}  // namespace sed
