#include "inference/detector.h"

#include <ATen/Parallel.h>
#include <ATen/ops/stack.h>

#include <algorithm>
#include <cmath>

#include "audio/silence.h"
#include "inference/ensemble.h"
#include "models/model_file.h"
#include "runtime/tensor_span.h"

namespace sed {
namespace {

/// Returns a clip's scores, [frames, classes], with 0 in each frame whose centre is in one of `silences`.
std::vector<float> mask_silent_frames(std::span<const float> scores, const FrameGrid& grid,
                                      const std::vector<Interval>& silences) {
  std::vector<float> masked(std::from_range, scores);
  const int64_t class_count = std::ssize(scores) / grid.frames_per_clip;
  for (const Interval& silence : silences) {
    for (int64_t frame = 0; frame < grid.frames_per_clip; ++frame) {
      const double centre = (static_cast<double>(frame) + 0.5) * grid.frame_seconds;
      if (centre >= silence.onset && centre < silence.offset)
        std::fill_n(masked.begin() + frame * class_count, class_count, 0.0F);
    }
  }
  return masked;
}

}  // namespace

Detector::Detector(const std::vector<Network>& members, ThreadPartition partition, std::optional<double> threshold)
    : members_(members), spec_(members.front().spec()), log_mel_(spec_.features), partition_(partition) {
  for (EventRule& rule : spec_.rules) rule.threshold = threshold.value_or(rule.threshold);
}

Detector::ThreadPartition Detector::partition_threads(const Network& member, int thread_count) {
  constexpr int64_t kMaxActivationCount = int64_t{1} << 27;  // for the first block's activations, the largest
  const ModelSpec& spec = member.spec();
  const int64_t activations_per_batch = member.context().get_inference_batch_size() * spec.features.get_frame_count() *
                                        spec.features.bands * spec.model.width / 8;
  constexpr int kMaxWorkerCount = 16;
  const int max_worker_count =
      member.context().is_gpu
          ? kMaxWorkerCount
          : static_cast<int>(std::clamp<int64_t>(kMaxActivationCount / activations_per_batch, 1, kMaxWorkerCount));
  const int threads_per_worker = (thread_count + max_worker_count - 1) / max_worker_count;
  return {static_cast<size_t>(thread_count / threads_per_worker), threads_per_worker};
}

void Detector::add_recording(ClipReader& reader, ResultCallback callback, bool is_live) {
  const auto recording = std::make_shared<RecordingState>(spec().make_decoder(), std::move(callback));
  int64_t clip_index = 0;
  for (std::vector<float> samples(spec().features.get_clip_sample_count()); reader.read_clip(samples);) {
    pending_clips_.push_back(
        {recording, samples, reader.get_duration_seconds(), find_silences(samples, clip_index++, reader)});
    if (++pending_clip_count_ == get_batch_size()) start_batch();
    if (is_live) flush();
  }
  pending_clips_.push_back({recording, {}, reader.get_duration_seconds()});
}

std::vector<Interval> Detector::find_silences(std::span<const float> clip, int64_t clip_index,
                                              const ClipReader& reader) const {
  const auto sample_rate = static_cast<double>(spec().features.sample_rate);
  const double start_seconds = static_cast<double>(clip_index * std::ssize(clip)) / sample_rate;
  const auto unpadded = clip.first(std::clamp<int64_t>(
      std::llround((reader.get_duration_seconds() - start_seconds) * sample_rate), 1, std::ssize(clip)));
  std::vector<Interval> silences = find_digital_silence(unpadded, sample_rate);
  const double end_seconds = static_cast<double>(unpadded.size()) / sample_rate;
  if (!silences.empty() && silences.back().offset >= end_seconds)
    silences.back().offset = INFINITY;  // covers the padding
  for (const Interval& gap : reader.get_gaps()) {
    if (gap.offset > start_seconds) silences.push_back({gap.onset - start_seconds, gap.offset - start_seconds});
  }
  return silences;
}

void Detector::flush() {
  start_batch();
  while (!pending_batches_.empty()) finish_oldest_batch();
}

void Detector::start_batch() {
  if (pending_batches_.size() == std::max<size_t>(partition_.worker_count, 1)) finish_oldest_batch();
  PendingBatch& batch = pending_batches_.emplace_back(std::exchange(pending_clips_, {}));
  const auto launch_policy = partition_.worker_count == 0 ? std::launch::deferred : std::launch::async;
  batch.result = std::async(launch_policy, [this, pending_clips = std::span(batch.pending_clips)] {
    const ThreadCountGuard thread_count_guard(partition_.threads_per_worker);
    const at::Tensor features = compute_features(pending_clips);
    return is_on_gpu() ? features : compute_scores(features);
  });
  pending_clip_count_ = 0;
}

void Detector::finish_oldest_batch() {
  const at::Tensor result = pending_batches_.front().result.get();
  const at::Tensor scores = is_on_gpu() ? compute_scores(result) : result;
  const std::vector<PendingClip> pending_clips = std::move(pending_batches_.front().pending_clips);
  pending_batches_.pop_front();
  int64_t row = 0;
  for (const auto& [recording, samples, duration_seconds, silences] : pending_clips) {
    const bool is_last = samples.empty();
    const std::vector<float> clip_scores =
        is_last ? std::vector<float>()
                : mask_silent_frames(as_float_span(scores[row++]), spec().get_frame_grid(), silences);
    recording->callback(recording->decoder.push_frames(clip_scores, duration_seconds, is_last), is_last);
  }
}

at::Tensor Detector::compute_features(std::span<const PendingClip> pending_clips) const {
  std::vector<std::span<const float>> clips;
  for (const PendingClip& pending_clip : pending_clips) {
    if (!pending_clip.samples.empty()) clips.emplace_back(pending_clip.samples);
  }
  if (clips.empty()) return {};
  std::vector<at::Tensor> features(clips.size());
  at::parallel_for(0, std::ssize(clips), 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) features[i] = log_mel_(clips[i]).to(at::kHalf);  // shards store fp16
  });
  return at::stack(features);
}

at::Tensor Detector::compute_scores(const at::Tensor& features) const {
  return features.defined() ? predict_ensemble_scores(members_, features) : at::Tensor();
}

}  // namespace sed
