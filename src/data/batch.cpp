#include "data/batch.h"

#include <ATen/ops/zeros.h>

#include <algorithm>
#include <array>

#include "runtime/streams.h"

namespace sed {
namespace {

RoleCounts count_roles(std::span<const Clip> clips) {
  const auto count_role = [&](DatasetRole role) { return std::ranges::count(clips, role, &Clip::role); };
  return {count_role(DatasetRole::kStrong), count_role(DatasetRole::kWeak), count_role(DatasetRole::kUnlabelled)};
}

at::Tensor collate_log_mel(const BatchLoader& loader, std::span<const Clip> clips) {
  const FeatureSettings& features = loader.features;
  at::Tensor log_mel = make_staging_buffer({std::ssize(clips), features.get_frame_count(), features.bands}, at::kHalf,
                                           loader.options.device());
  auto* destination = log_mel.data_ptr<c10::Half>();
  for (const Clip& clip : clips)
    destination = std::copy_n(clip.features, features.get_frame_count() * features.bands, destination);
  return log_mel;
}

/// Returns the half-precision features of `clips`: on the device if they are cached, and otherwise on the host.
at::Tensor gather_log_mel(const BatchLoader& loader, std::span<const Clip> clips) {
  loader.on_batch_loaded();
  return loader.feature_cache ? loader.feature_cache->gather(clips) : collate_log_mel(loader, clips);
}

void encode_frame_targets(const BatchLoader& loader, const Clip& clip, std::span<float> targets) {
  if (clip.recording->soft_events.empty()) {
    encode_events(clip.recording->events, clip.index_in_recording, loader.grid, loader.classes, targets);
  } else {
    encode_soft_events(clip.recording->soft_events, clip.index_in_recording, loader.grid, loader.classes, targets);
  }
}

double get_tag_confidence(const Annotation& annotation, const std::string& label) {
  if (const auto tag = annotation.soft_tags.find(label); tag != annotation.soft_tags.end()) return tag->second;
  return std::ranges::binary_search(annotation.tags, label) ? 1 : 0;
}

/// Sets `batch.frame_targets` and `batch.frame_mask`, on the host.
void collate_frame_targets(const BatchLoader& loader, std::span<const Clip> clips, Batch& batch) {
  const std::array shape = {std::ssize(clips), loader.grid.frames_per_clip, std::ssize(loader.classes)};
  batch.frame_targets = at::zeros(shape, at::kFloat);
  batch.frame_mask = at::zeros(shape, at::kBool);
  for (int64_t row = 0; row < std::ssize(clips); ++row) {
    const Clip& clip = clips[row];
    const at::Tensor targets = batch.frame_targets[row];
    if (clip.role == DatasetRole::kStrong) {
      encode_frame_targets(loader, clip, std::span(targets.data_ptr<float>(), targets.numel()));
      batch.frame_mask[row].fill_(true);
    } else if (loader.pseudo_labels.defined()) {
      targets.copy_(loader.pseudo_labels[clip.pseudo_label_row]);
    }
  }
}

/// Sets `batch.clip_targets`, `batch.clip_mask` and `batch.other_clip_tag_prior`, on the host.
void collate_clip_targets(const BatchLoader& loader, std::span<const Clip> clips, Batch& batch) {
  const std::array shape = {std::ssize(clips), std::ssize(loader.classes)};
  batch.clip_targets = at::zeros(shape, at::kDouble);
  batch.clip_mask = at::zeros(shape, at::kBool);
  batch.other_clip_tag_prior = at::zeros(shape, at::kDouble);
  auto targets = batch.clip_targets.accessor<double, 2>();
  auto mask = batch.clip_mask.accessor<bool, 2>();
  auto prior = batch.other_clip_tag_prior.accessor<double, 2>();
  for (int64_t row = 0; row < std::ssize(clips); ++row) {
    if (clips[row].role != DatasetRole::kWeak) continue;
    const Recording& recording = *clips[row].recording;
    for (int64_t column = 0; column < std::ssize(loader.classes); ++column) {
      targets[row][column] = get_tag_confidence(recording, loader.classes[column]);
      mask[row][column] = true;
      prior[row][column] = targets[row][column] * (1 - 1 / static_cast<double>(recording.clip_count));
    }
  }
}

at::Tensor upload_tensor(const at::Tensor& tensor, const at::TensorOptions& options) {
  return copy_to_device(tensor, options.device()).to(options);
}

}  // namespace

bool BatchLoader::try_cache_on_device(const Clips& clips, double max_bytes) {
  const int64_t value_count = std::ssize(clips) * features.get_frame_count() * features.bands;
  if (static_cast<double>(value_count * sizeof(c10::Half)) > max_bytes) return false;
  feature_cache =
      std::make_shared<const DeviceCache>(clips, std::bind_front(collate_log_mel, std::cref(*this)), options.device());
  return true;
}

at::Tensor BatchLoader::load_log_mel(std::span<const Clip> clips) const {
  return upload_tensor(gather_log_mel(*this, clips), options);
}

Batch BatchLoader::load_batch(std::span<const Clip> clips, int rank, int rank_count) const {
  const auto get_slice_start = [&](size_t rank_index) { return rank_index * clips.size() / rank_count; };
  const size_t local_clip_count = get_slice_start(rank + 1) - get_slice_start(rank);
  const size_t first_index = local_clip_count == 0 ? 0 : get_slice_start(rank);
  const auto local_clips = clips.subspan(first_index, std::max<size_t>(local_clip_count, 1));
  Batch batch{.global_counts = count_roles(clips),
              .local_counts = count_roles(local_clips),
              .first_clip_index = static_cast<int64_t>(first_index),
              .is_padding = local_clip_count == 0,
              .log_mel = gather_log_mel(*this, local_clips)};
  collate_frame_targets(*this, local_clips, batch);
  collate_clip_targets(*this, local_clips, batch);
  for_each_batch_tensor([&](BatchTensorKind, at::Tensor& tensor) { tensor = upload_tensor(tensor, options); }, batch);
  return batch;
}

}  // namespace sed
