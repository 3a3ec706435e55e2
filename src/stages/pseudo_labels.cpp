#include <algorithm>

#include "experiment/run_outputs.h"
#include "inference/ensemble.h"
#include "models/model_file.h"
#include "stages/stages.h"
#include "telemetry/log.h"
#include "training/evaluation.h"

namespace sed {
namespace {

constexpr FileFormat kPseudoLabelsFormat{"sed_dist pseudo-labels", 1};

/// Modifies `scores` [clips, frames, classes] in place. In each weakly labelled recording, the scores of an untagged
/// class are set to 0, and those of a tagged class are scaled to a maximum of 1.
void apply_weak_labels(const at::Tensor& scores, const Clips& clips, const std::vector<std::string>& classes) {
  for (int64_t first_clip_index = 0; first_clip_index < std::ssize(clips);
       first_clip_index += clips[first_clip_index].recording->clip_count) {
    if (clips[first_clip_index].role != DatasetRole::kWeak) continue;
    const Recording& recording = *clips[first_clip_index].recording;
    for (int64_t class_index = 0; class_index < std::ssize(classes); ++class_index) {
      const at::Tensor class_scores = scores.narrow(0, first_clip_index, recording.clip_count).select(2, class_index);
      std::ranges::binary_search(recording.tags, classes[class_index])
          ? class_scores.div_(class_scores.max().clamp_min(1e-30))
          : class_scores.zero_();
    }
  }
}

}  // namespace

at::Tensor compute_pseudo_labels(const RunContext& run, const std::vector<Network>& members) {
  const Clips clips = run.corpus.get_pseudo_label_clips();
  const Stage2Settings& settings = run.settings.stage2;
  const PredictionOptions sampling{settings.label_passes, settings.label_dropout,
                                   RngKey(run.settings.seed) / "pseudo-labels"};
  Tensors member_scores;
  member_scores.reserve(members.size());
  for (const Network& member : members)
    member_scores.push_back(predict_clips(member, clips, run.loader, run.world_group, sampling));
  const at::Tensor scores = compute_ensemble_mean(member_scores);
  if (settings.respect_tags) apply_weak_labels(scores, clips, run.spec.classes);
  return settings.binarise ? scores.ge(settings.label_threshold).to(at::kByte) : scores.to(at::kHalf);
}

bool should_write_pseudo_labels(const RunContext& run) {
  if (run.jobs.empty()) {
    log::info("{}, so pseudo-labelling and stage 2 are skipped.",
              run.settings.stage2.betas.empty() ? "stage2.betas is empty" : "Training has no weak or unlabelled clips");
  }
  return !run.jobs.empty();
}

void write_pseudo_labels(const RunContext& run) {
  log::info("Pseudo-labelling {} clips", run.corpus.get_pseudo_label_clips().size());
  std::vector<Network> student;
  run.world.run_and_propagate_errors(
      [&] { student = load_model(run.directory.get_stage1_model_path("student"), run.context); });
  const at::Tensor labels = compute_pseudo_labels(run, student);
  run.world.run_on_root([&] {
    validate_run_outputs(run.directory);
    write_safetensors(run.directory.get_pseudo_labels_path(), kPseudoLabelsFormat, {.tensors = {{"labels", labels}}});
  });
}

at::Tensor load_pseudo_labels(const RunContext& run) {
  return read_safetensors(run.directory.get_pseudo_labels_path(), kPseudoLabelsFormat).tensors.at("labels");
}

}  // namespace sed
