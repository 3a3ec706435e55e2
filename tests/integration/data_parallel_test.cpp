#include "serialization/safetensors.h"
#include "support/corpus.h"

namespace sed {
namespace {

/// Returns the largest difference of any loss term from the single-rank run. `rank_counts` must start with 1.
/// The global batch has 7 clips, so 3 ranks get unequal local batches, and one of 8 ranks gets an empty one.
double compute_max_loss_difference(const StringList& settings, const std::vector<int>& rank_counts, int step_count) {
  const TinyCorpus corpus;
  std::vector<Json> single_rank_log;
  double max_difference = 0;
  for (const int rank_count : rank_counts) {
    const std::string run_name = std::to_string(rank_count);
    run_checked(corpus.make_command(
        rank_count, "stage1", run_name,
        settings + StringList{"model.dropout=0.5", "stage1.learning_rate=0.001", "stage1.steps_per_epoch=1",
                              format_string("stage1.epochs={}", step_count)}));
    const std::vector<Json> log = read_training_log(corpus.get_output_path(run_name) / "stage1");
    EXPECT_EQ(log.size(), step_count);
    if (rank_count == 1) single_rank_log = log;
    for (int step = 0; step < step_count; ++step) {
      for (const char* term : {"loss", "strong_loss", "weak_loss", "consistency_loss"}) {
        max_difference = std::max(
            max_difference, std::abs(log.at(step)[term].get<double>() - single_rank_log.at(step)[term].get<double>()));
      }
    }
  }
  return max_difference;
}

TEST(DataParallelTraining, Fp64LossesMatchSingleRankFor20Steps) {
  expect_within_tolerance("losses", compute_max_loss_difference({"precision=fp64"}, {1, 2, 3, 8}, 20), 1e-6);
}

TEST(DataParallelTraining, LossesMatchSingleRankWithAugmentation) {
  const StringList settings = {"precision=fp64", "model.network=ska_rcrnn", "stage1.mixup=true", "stage1.shift=true",
                               "stage1.specaugment=true"};
  expect_within_tolerance("losses", compute_max_loss_difference(settings, {1, 3}, 20), 1e-6);
}

// The CRNN has no ReLU or maximum, so its gradients are continuous in the rounding errors.
TEST(DataParallelTraining, Fp32CrnnLossesMatchSingleRankFor3Steps) {
  expect_within_tolerance("losses", compute_max_loss_difference({"precision=fp32", "model.network=crnn"}, {1, 3, 8}, 3),
                          1e-4);
}

// If rounding flips one of the RCRNN's ReLUs or maxima, its gradients change by a few percent. Short clips have few
// activations, which makes that rare, and the bound applies to the median over three fixed seeds.
TEST(DataParallelTraining, Fp32RcrnnLossesMatchSingleRankFor3Steps) {
  std::vector<double> errors;
  for (const char* seed : {"seed=0", "seed=1", "seed=2"})
    errors.push_back(
        compute_max_loss_difference({"precision=fp32", "features.clip_seconds=0.3", seed}, {1, 2, 3, 8}, 3));
  std::ranges::sort(errors);
  std::cout << "loss errors by seed, sorted: " << testing::PrintToString(errors) << '\n';
  expect_within_tolerance("losses, median over seeds", errors[1], 1e-4);
}

TEST(DataParallelTraining, ResumingWithDifferentRankCountPreservesEnsemble) {
  const TinyCorpus corpus;
  const StringList augmentation_settings = {"stage2.mixup=true", "stage2.shift=true", "stage2.specaugment=true"};
  run_checked(corpus.make_command(0, "run", "single_rank", augmentation_settings + StringList{"precision=fp64"}));
  run_checked(corpus.make_command(2, "stage1", "multi_rank",
                                  augmentation_settings + StringList{"precision=fp64", "stage1.epochs=1"}));
  run_checked(
      corpus.make_command(3, "run", "multi_rank", augmentation_settings));  // a resumed run keeps its initial precision
  expect_within_tolerance(
      "weights",
      compute_max_abs_difference(read_safetensors(corpus.get_output_path("single_rank") / "model.safetensors").tensors,
                                 read_safetensors(corpus.get_output_path("multi_rank") / "model.safetensors").tensors),
      1e-6);
}

TEST(DataParallelTraining, Stage2ResultIsIndependentOfWorkerAssignment) {
  const TinyCorpus corpus;
  run_checked(corpus.make_command(0, "label", "single_rank"));
  fs::copy(corpus.get_output_path("single_rank"), corpus.get_output_path("multi_rank"), fs::copy_options::recursive);
  run_checked(corpus.make_command(0, "run", "single_rank"));
  Subprocess first_process(corpus.make_command(2, "run", "multi_rank"));
  const ProcessResult second_outcome = run_checked(corpus.make_command(0, "run", "multi_rank"));
  const ProcessResult first_outcome = first_process.wait();
  ASSERT_EQ(first_outcome.exit_status, 0) << first_outcome.stderr_text;
  EXPECT_EQ(count_occurrences(first_outcome.stderr_text + second_outcome.stderr_text, "(rank "), 4 * 2)
      << "each epoch of each job runs once";
  EXPECT_TRUE(read_file_bytes(corpus.get_output_path("multi_rank") / "model.safetensors") ==
              read_file_bytes(corpus.get_output_path("single_rank") / "model.safetensors"));
}

TEST(DoctorCommand, ListsEachRankAndChecksAllReduce) {
  const std::string text =
      run_checked(make_program_command("sed_dist", 3) + StringList{"doctor", "--device", "cpu"}).stdout_text;
  EXPECT_EQ(count_occurrences(text, "none\n"), 3);
  EXPECT_THAT(text, AllOf(HasSubstr("returns correct sums"), HasSubstr("6843164 bytes")));
  EXPECT_THAT(run_checked(make_program_command("sed_dist") + StringList{"doctor"}).stdout_text, HasSubstr("one rank"));
}

}  // namespace
}  // namespace sed
