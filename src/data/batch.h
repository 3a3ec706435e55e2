#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <memory>
#include <span>

#include "data/device_cache.h"

namespace sed {

/// One rank's slice of a step's global batch, ordered by role: strong, weak, then unlabelled clips. Every tensor has
/// one row per clip. A target is a probability, and its mask is 1 where it is annotated and 0 elsewhere.
struct Batch {
  RoleCounts global_counts;
  RoleCounts local_counts;
  int64_t first_clip_index = 0;  // in the global batch

  /// True on a rank whose slice is empty because there are more ranks than clips. Such a rank holds a copy of the first
  /// clip so that it joins every collective, and must contribute zeros.
  bool is_padding = false;

  at::Tensor log_mel;               // [clips, frames, bands]
  at::Tensor frame_targets;         // [clips, output frames, classes]; in stage 2, pseudo-labels where the mask is 0
  at::Tensor frame_mask;            // [clips, output frames, classes]
  at::Tensor clip_targets;          // [clips, classes]
  at::Tensor clip_mask;             // [clips, classes]
  at::Tensor other_clip_tag_prior;  // [clips, classes]: the clip target times 1 - 1/n, for a recording with n clips
};

enum class BatchTensorKind : uint8_t { kFeatures, kTargets, kMask };

/// Calls `visit(kind, tensors...)` for each tensor member of `Batch`, with that member of each of `batches`.
void for_each_batch_tensor(const auto& visit, auto&... batches) {
  visit(BatchTensorKind::kFeatures, batches.log_mel...);
  visit(BatchTensorKind::kTargets, batches.frame_targets...);
  visit(BatchTensorKind::kMask, batches.frame_mask...);
  visit(BatchTensorKind::kTargets, batches.clip_targets...);
  visit(BatchTensorKind::kMask, batches.clip_mask...);
  visit(BatchTensorKind::kTargets, batches.other_clip_tag_prior...);
}

/// Collates clips into tensors on the training device.
struct BatchLoader {
  FeatureSettings features;
  FrameGrid grid;
  std::vector<std::string> classes;
  at::TensorOptions options;
  at::Tensor pseudo_labels;  // on the host; undefined before stage 2

  /// Called on every batch load; used as the watchdog heartbeat.
  std::function<void()> on_batch_loaded = [] {};

  /// Null unless `try_cache_on_device` succeeded. Targets and uncached features are collated on the host and copied
  /// asynchronously.
  std::shared_ptr<const DeviceCache> feature_cache;

  /// Caches the features of `clips` on the device, or returns false if they exceed `max_bytes`. After success, only
  /// these clips can be loaded.
  bool try_cache_on_device(const Clips& clips, double max_bytes);

  /// Returns [clips, frames, bands] in decibels, with `options`.
  [[nodiscard]] at::Tensor load_log_mel(std::span<const Clip> clips) const;

  /// Loads the slice of the global batch `clips` for `rank`. Slices are contiguous and differ in size by at most one.
  [[nodiscard]] Batch load_batch(std::span<const Clip> clips, int rank = 0, int rank_count = 1) const;
};

}  // namespace sed
