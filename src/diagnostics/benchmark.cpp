#include "diagnostics/benchmark.h"

#include <ATen/Parallel.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/randn.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <barrier>

#include "base/parallel.h"
#include "base/stopwatch.h"
#include "config/schema.h"
#include "distributed/context_setup.h"
#include "training/learner.h"
#include "training/mean_teacher.h"
#include "training/self_training.h"

namespace sed {
namespace {

constexpr int kClassCount = 10;

ModelSpec make_model_spec(const BenchmarkOptions& options) {
  Settings settings{.run = options.run};
  set_field(settings, "model.width", options.width, "--width");
  settings.model.network = options.network;
  settings.features.bands = find_architecture(options.network).mel_bin_count;
  settings.features.clip_seconds = static_cast<double>(options.frame_count - 1) * settings.features.get_hop_seconds();
  settings.validate();
  find_architecture(settings.model, settings.features);
  ModelSpec spec{.features = settings.features, .model = settings.model};
  for (int i = 0; i < kClassCount; ++i) spec.classes.push_back(std::to_string(i));
  return spec;
}

/// Returns random clips: a quarter strongly labelled, a quarter weakly labelled and half unlabelled, as in the papers.
Batch make_random_batch(const ModelSpec& spec, int64_t batch_size, const ExecutionContext& context,
                        const ProcessGroup& group) {
  const FrameGrid grid = spec.get_frame_grid();
  const at::Tensor log_mel =
      at::randn({batch_size, spec.features.get_frame_count(), spec.features.bands}).to(at::kHalf);
  Recording recording{{.events = {{0, grid.clip_seconds / 2, spec.classes.front()}}, .tags = {spec.classes.back()}}};
  recording.clip_count = 1;
  Clips clips;
  for (int64_t i = 0; i < batch_size; ++i) {
    const auto role = static_cast<DatasetRole>(std::min<int64_t>(i / std::max<int64_t>(batch_size / 4, 1), 2));
    clips.push_back({log_mel[i].data_ptr<c10::Half>(), &recording, 0, 0, role, i});
  }
  const BatchLoader loader{spec.features, grid, spec.classes, context.get_parameter_options(),
                           at::rand({batch_size, grid.frames_per_clip, kClassCount}).lt(0.1)};
  return loader.load_batch(clips, group.rank(), group.size());
}

Learner make_learner(const BenchmarkOptions& options, const ModelSpec& spec, const ExecutionContext& context,
                     const ProcessGroup& group) {
  Network student(spec, context);
  student.parameter_store().init_xavier_uniform(RngKey(0));
  std::unique_ptr<Objective> objective;
  if (options.task != "mean_teacher") {
    objective = std::make_unique<SelfTraining>(Stage2Settings(), 0.7, Clips(), BatchLoader());
  } else {
    objective = std::make_unique<MeanTeacher>(student, Stage1Settings{.ramp_epochs = 0}, 1);
  }
  return {std::move(student), std::move(objective), group, RngKey(0)};
}

/// Times the benchmark's task on one network and one random batch.
class BenchmarkRunner {
 public:
  BenchmarkRunner(const BenchmarkOptions& options, const ModelSpec& spec, const ExecutionContext& context,
                  const ProcessGroup& group)
      : is_inference_(options.task == "inference"),
        batch_(make_random_batch(spec, options.batch_size, context, group)),
        learner_(make_learner(options, spec, context, group)) {}

  void run_step() {
    if (is_inference_) {
      std::ignore = learner_.student().predict_frame_scores(batch_.log_mel);
    } else {
      std::ignore = learner_.enqueue_step(batch_, ++step_count_, {});
    }
  }

  /// Returns the median seconds per step over `sample_count` samples, after one warm-up sample. On a GPU a sample has
  /// 20 steps, so that launches overlap as in training. `barrier` synchronises the ranks or jobs after each sample.
  double measure_step_seconds(int64_t sample_count, const std::function<void()>& barrier) {
    const int steps_per_sample = learner_.student().context().device.is_cuda() ? 20 : 1;
    std::vector<double> step_seconds;
    for (int64_t sample = 0; sample <= sample_count; ++sample) {
      const Stopwatch stopwatch;
      const Watchdog::Guard timeout_guard = learner_.group().arm_watchdog();
      for (int i = 0; i < steps_per_sample; ++i) {
        run_step();
        if (step_count_ == 1) first_step_statistics = learner_.group().get_statistics();
      }
      std::ignore = learner_.student().parameter_store().flat_parameters()[0].item();  // waits for the device
      barrier();
      if (sample > 0) step_seconds.push_back(stopwatch.get_elapsed_seconds() / steps_per_sample);
    }
    std::ranges::sort(step_seconds);
    return (step_seconds[(step_seconds.size() - 1) / 2] + step_seconds[step_seconds.size() / 2]) / 2;
  }

  ProcessGroup::CollectiveStatistics first_step_statistics;

 private:
  bool is_inference_;
  Batch batch_;
  Learner learner_;
  int64_t step_count_ = 0;
};

/// Runs run.jobs_per_rank jobs concurrently on one device, and returns the slowest job's median seconds per step.
double measure_concurrent_step_seconds(const BenchmarkOptions& options, const ModelSpec& spec,
                                       const ExecutionContext& context) {
  const auto job_count = static_cast<int>(options.run.jobs_per_rank);
  std::barrier barrier(job_count);
  std::vector<double> step_seconds(job_count);
  parallel_for_each_index(job_count, job_count, [&](size_t job) {
    const auto barrier_guard = c10::make_scope_exit([&] { barrier.arrive_and_drop(); });
    const ExecutionGuard execution_guard(context);
    step_seconds[job] = BenchmarkRunner(options, spec, context, {}).measure_step_seconds(options.step_count, [&] {
      barrier.arrive_and_wait();
    });
  });
  return std::ranges::max(step_seconds);
}

}  // namespace

void to_json(Json& json, const BenchmarkResult& result) {
  const BenchmarkOptions& options = result.options;
  json = {{"network", options.network},
          {"task", options.task},
          {"mode", "sed_dist"},
          {"precision", get_precision_name(result.precision)},
          {"device", result.device_name},
          {"batch", options.batch_size},
          {"frames", options.frame_count},
          {"width", options.width},
          {"steps", options.step_count},
          {"ranks", result.rank_count},
          {"threads", result.thread_count},
          {"jobs", options.run.jobs_per_rank},
          {"collectives_per_step", result.collectives_per_step},
          {"summed_bytes_per_step", result.reduced_bytes_per_step},
          {"fallbacks", result.fallbacks},
          {"clips_per_second", std::round(result.clips_per_second * 100) / 100}};
}

BenchmarkResult run_benchmark(const Communicator& world, ExecutionContext context, const BenchmarkOptions& options) {
  ModelSpec spec;
  const int64_t job_count = options.run.jobs_per_rank;
  world.run_and_propagate_errors([&] {
    if (job_count > 1 && world.size() > 1)
      throw InputError("--jobs={} requires one rank, but there are {}. Run the command without mpirun", job_count,
                       world.size());
    spec = make_model_spec(options);
  });
  context.infers_in_bf16 = true;  // the inference task uses the precision that is reported
  context.dispatch_options.fallback_log = std::make_shared<FallbackLog>();
  const ExecutionGuard execution_guard(context);
  double step_seconds = 0;
  ProcessGroup::CollectiveStatistics statistics;
  if (job_count > 1) {
    step_seconds = measure_concurrent_step_seconds(options, spec, context);
  } else {
    BenchmarkRunner runner(options, spec, context, make_world_group(world, context));
    step_seconds = runner.measure_step_seconds(options.step_count, [&] { std::ignore = world.all_reduce_any(false); });
    statistics = runner.first_step_statistics;
  }
  return {.options = options,
          .precision = context.precision,
          .device_name = context.get_device_name(),
          .rank_count = world.size(),
          .thread_count = at::get_num_threads(),
          .collectives_per_step = statistics.collective_count,
          .reduced_bytes_per_step = statistics.byte_count,
          .fallbacks = context.dispatch_options.fallback_log->take_entries(),
          .clips_per_second = static_cast<double>(job_count * options.batch_size) / step_seconds};
}

}  // namespace sed
