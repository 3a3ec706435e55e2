#include "training/learner.h"

#include <ATen/ATen.h>
#include <sys/resource.h>

#include "parity/model_fixtures.h"
#include "process_setup.h"
#include "support/gpu.h"
#include "training/mean_teacher.h"
#include "training/self_training.h"

namespace sed {
namespace {

Network make_small_student(const ExecutionContext& context = {}) {
  Network student({.model = {.width = 32}, .classes = StringList(10)}, context);
  student.parameter_store().init_xavier_uniform(RngKey(0));
  return student;
}

MuonSettings make_muon_settings(int stage) { return {.scale = stage == 2 ? 0.3 : 0}; }

class LearnerStageTest : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(, LearnerStageTest, testing::Values(1, 2));

TEST_P(LearnerStageTest, NonFiniteLossLeavesWeightsUnchanged) {
  Learner learner = make_stage_learner(GetParam(), make_small_student(), make_muon_settings(GetParam()));
  const at::Tensor initial_weights = learner.student().parameter_store().flat_parameters().clone();
  const at::Tensor x = at::randn({5, 16, 128});
  x[4][3][2] = NAN;
  EXPECT_THAT(
      [&] { learner.wait_for_losses(learner.enqueue_step(make_five_clip_batch(x, at::zeros({5, 4, 10})), 1, {})); },
      testing::ThrowsMessage<CollectiveError>(HasSubstr("diverged")));
  EXPECT_TRUE(learner.student().parameter_store().flat_parameters().equal(initial_weights));
}

// The inputs, dropout masks, ramp-up weights and EMA decay change on every step, so a stale captured value fails.
TEST_P(LearnerStageTest, GpuGraphReplayIsBitwiseEqualToEagerExecution) {
  SKIP_WITHOUT_ANY_GPU();
  for (const bool cuda_kernels : {false, true}) {
    const auto run_four_steps = [&](bool cuda_graphs) {
      const ExecutionContext context =
          make_gpu_context({.cuda_kernels = cuda_kernels, .cuda_graphs = cuda_graphs}, "bf16");
      Learner learner = make_stage_learner(GetParam(), make_small_student(context), make_muon_settings(GetParam()));
      at::manual_seed(0);
      NamedTensors state;
      for (int step = 1; step <= 4; ++step) {
        const at::Tensor x = at::randn({5, 8, 128}).to(context.device);
        const Batch batch = make_five_clip_batch(x, at::rand({5, 2, 10}).to(context.device));
        state[format_string("outcome {}", step)] = learner.enqueue_step(batch, step, {}).statistics.get().clone();
        state[format_string("scores {}", step)] = learner.student().predict_frame_scores(x);
      }
      state.merge(learner.network_state_dict());
      state.merge(learner.optimizer_state_dict());
      return state;
    };
    EXPECT_EQ(compute_max_abs_difference(run_four_steps(true), run_four_steps(false)), 0) << cuda_kernels;
  }
}

TEST(LearningRateSchedule, LearningRateDecaysLinearly) {
  const MeanTeacher mean_teacher(make_small_student(),
                                 {.epochs = 4, .learning_rate = 1, .ramp_epochs = 0, .cool_down = 0.5}, 5);
  const SelfTraining self_training({.epochs = 4, .learning_rate = 1, .cool_down = 0.5}, 1, {}, {}, 5);
  for (const auto& [step, learning_rate] : std::map<int, double>{{1, 1}, {11, 1}, {12, 0.9}, {20, 0.1}}) {
    EXPECT_DOUBLE_EQ(mean_teacher.compute_schedule(step, {}).learning_rate, learning_rate);
    EXPECT_DOUBLE_EQ(self_training.compute_schedule(step, {}).learning_rate, learning_rate);
  }
}

TEST(Learner, SteadyStateStepCausesNoPageFaults) {
  configure_allocator();
  Learner learner = make_stage_learner(1, make_small_student());
  const Batch batch = make_five_clip_batch(at::randn({5, 628, 128}), at::zeros({5, 157, 10}));
  std::vector<int64_t> page_fault_counts;
  for (int step = 1; step <= 21; ++step) {
    rusage before{};
    rusage after{};
    ::getrusage(RUSAGE_SELF, &before);
    learner.wait_for_losses(learner.enqueue_step(batch, step, {}));
    ::getrusage(RUSAGE_SELF, &after);
    page_fault_counts.push_back(after.ru_minflt - before.ru_minflt);
  }
  std::ranges::sort(page_fault_counts);
  EXPECT_EQ(page_fault_counts[10], 0);  // the median, because the first steps grow the heap
}

}  // namespace
}  // namespace sed
