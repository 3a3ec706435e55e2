#include "data/augmenter.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/where.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "runtime/streams.h"

namespace sed {
namespace {

/// Returns a mixup partner for each clip: a random permutation of `clips` within each role.
Clips sample_mixup_partners(const Clips& clips, RngKey key) {
  Clips partners;
  for (const Clip& clip : clips) {
    const auto same_role_clips = std::ranges::equal_range(clips, clip.role, {}, &Clip::role);
    partners.push_back(
        same_role_clips[(key / static_cast<int64_t>(clip.role))
                            .permute_index(&clip - same_role_clips.data(), std::ssize(same_role_clips))]);
  }
  return partners;
}

/// Mixes `partner` into `tensor` in place. Features are mixed as linear magnitudes, and a mixed target is annotated
/// only if both targets are.
void mix_tensor(BatchTensorKind kind, const at::Tensor& tensor, const at::Tensor& partner, double weight) {
  constexpr double kNepersPerDecibel = std::numbers::ln10 / 20;
  const auto compute_magnitudes = [](const at::Tensor& decibels) { return (decibels * kNepersPerDecibel).exp_(); };
  switch (kind) {
    case BatchTensorKind::kFeatures:
      tensor.copy_(
          compute_magnitudes(tensor).lerp_(compute_magnitudes(partner), weight).log_().div_(kNepersPerDecibel));
      break;
    case BatchTensorKind::kTargets:
      tensor.lerp_(partner, weight);
      break;
    case BatchTensorKind::kMask:
      tensor.mul_(partner);
      break;
  }
}

/// Mixes `partners` into `batch` in place, with one Beta(alpha, alpha) weight per role. Unlabelled clips are mixed only
/// if they have pseudo-labels.
void apply_mixup(const Batch& batch, const Batch& partners, bool has_pseudo_labels, double alpha, RngKey key) {
  const std::array counts = {batch.local_counts.strong, batch.local_counts.weak,
                             has_pseudo_labels ? batch.local_counts.unlabelled : 0};
  int64_t first_row = 0;
  for (int64_t role = 0; role < std::ssize(counts); first_row += counts.at(role++)) {
    const double weight = (key / role).beta(alpha);
    const auto mix_role = [&](BatchTensorKind kind, const at::Tensor& tensor, const at::Tensor& partner) {
      mix_tensor(kind, tensor.narrow(0, first_row, counts.at(role)), partner.narrow(0, first_row, counts.at(role)),
                 weight);
    };
    for_each_batch_tensor(mix_role, batch, partners);
  }
}

/// Returns one rounded value of `distribution` per local clip, as [clips, 1] on the batch's device.
at::Tensor sample_per_clip(const Batch& batch, RngKey key, const std::function<double(RngKey)>& distribution) {
  std::vector<int64_t> values(batch.local_counts.get_total());
  for (int64_t i = 0; i < std::ssize(values); ++i)
    values[i] = std::llround(distribution(key / (batch.first_clip_index + i)));
  return copy_to_device(at::tensor(values, at::kLong), batch.log_mel.device()).unsqueeze(1);
}

/// Gathers each clip of `input`, [clips, frames, columns], along `axis` in place. `source_indices` is [clips, axis
/// size], and is taken modulo the axis size.
void gather_in_place(const at::Tensor& input, int64_t axis, const at::Tensor& source_indices) {
  input.copy_(input.gather(axis, source_indices.remainder(input.size(axis)).unsqueeze(3 - axis).expand_as(input)));
}

at::Tensor make_axis_indices(const at::Tensor& input, int64_t axis) {
  return at::arange(input.size(axis), input.options().dtype(at::kLong));
}

/// Gathers the features, frame targets and frame mask with the same `source_indices`, [clips, output frames], so that
/// they stay aligned. `time_pooling` is the number of input frames per output frame.
void gather_frames(const Batch& batch, int64_t time_pooling, const at::Tensor& source_indices) {
  const at::Tensor input_frame_indices =
      (source_indices.unsqueeze(2) * time_pooling + at::arange(time_pooling, source_indices.options())).flatten(1);
  gather_in_place(batch.log_mel.narrow(1, 0, input_frame_indices.size(1)), 1, input_frame_indices);
  gather_in_place(batch.frame_targets, 1, source_indices);
  gather_in_place(batch.frame_mask, 1, source_indices);
}

void apply_shift(const Batch& batch, const AugmentSettings& settings, int64_t time_pooling, RngKey key) {
  const auto sample_offsets = [&](const char* name, double standard_deviation) {
    return sample_per_clip(batch, key / name, [=](RngKey clip_key) { return standard_deviation * clip_key.normal(); });
  };
  const at::Tensor frame_offsets = sample_offsets("frames", settings.shift_frames / static_cast<double>(time_pooling));
  gather_frames(batch, time_pooling, make_axis_indices(batch.frame_targets, 1) - frame_offsets);
  gather_in_place(batch.log_mel, 2,
                  make_axis_indices(batch.log_mel, 2) - sample_offsets("bands", settings.shift_bands));
}

/// Changes each clip's speed by up to a factor of `max_ratio` at constant pitch, by dropping or repeating frames.
void apply_time_stretch(const Batch& batch, double max_ratio, int64_t time_pooling, RngKey key) {
  constexpr int64_t kFixedPointScale = 1024;
  const at::Tensor speeds = sample_per_clip(
      batch, key, [=](RngKey clip_key) { return kFixedPointScale * std::pow(max_ratio, clip_key.uniform(-1, 1)); });
  gather_frames(batch, time_pooling,
                ((2 * make_axis_indices(batch.frame_targets, 1) + 1) * speeds).div(2 * kFixedPointScale, "floor"));
}

/// Linear FilterAugment (Nam et al., 2022): adds to each clip a piecewise linear gain over the mel bands, with three to
/// six segments and random knots.
void apply_filter_augment(const Batch& batch, double max_gain_decibels, RngKey key) {
  const int64_t band_count = batch.log_mel.size(2);
  std::vector<double> gains;
  for (int64_t clip = 0; clip < batch.local_counts.get_total(); ++clip) {
    const RngKey clip_key = key / (batch.first_clip_index + clip);
    std::vector<double> knots = {0, 1};
    for (auto i = static_cast<int64_t>(clip_key.uniform(2, 6)); i > 0; --i)
      knots.push_back((clip_key / "knots" / i).uniform());
    std::ranges::sort(knots);
    const auto sample_gain = [&](int64_t knot) {
      return (clip_key / "gains" / knot).uniform(-max_gain_decibels, max_gain_decibels);
    };
    for (int64_t band = 0; band < band_count; ++band) {
      const double relative_band = static_cast<double>(band) / static_cast<double>(band_count);
      const int64_t upper_knot = std::ranges::upper_bound(knots, relative_band) - knots.begin();
      gains.push_back(std::lerp(sample_gain(upper_knot - 1), sample_gain(upper_knot),
                                (relative_band - knots[upper_knot - 1]) / (knots[upper_knot] - knots[upper_knot - 1])));
    }
  }
  batch.log_mel.add_(copy_to_device(at::tensor(gains, batch.log_mel.options().device(at::kCPU)), batch.log_mel.device())
                         .view({-1, 1, band_count}));
}

/// SpecAugment: fills random time and frequency masks with the clip's mean. The labels are unchanged.
void apply_spec_augment(const Batch& batch, const AugmentSettings& settings, RngKey key) {
  const at::Tensor& log_mel = batch.log_mel;
  const auto sample_mask = [&](int64_t axis, int64_t max_length) {
    const auto axis_size = static_cast<double>(log_mel.size(axis));
    const auto sample_length = [&](RngKey clip_key) {
      return std::floor(clip_key.uniform(0, std::min(static_cast<double>(max_length), axis_size) + 1));
    };
    const auto sample_start = [&](RngKey clip_key) {
      return std::floor((clip_key / "start").uniform(0, axis_size - sample_length(clip_key) + 1));
    };
    const at::Tensor axis_indices = make_axis_indices(log_mel, axis);
    at::Tensor is_masked = axis_indices.lt(0).unsqueeze(0);
    for (int64_t mask_index = 0; mask_index < settings.masks; ++mask_index) {
      const at::Tensor relative_indices = axis_indices - sample_per_clip(batch, key / axis / mask_index, sample_start);
      is_masked = is_masked | (relative_indices.ge(0) &
                               relative_indices.lt(sample_per_clip(batch, key / axis / mask_index, sample_length)));
    }
    return is_masked.unsqueeze(3 - axis);
  };
  log_mel.copy_(at::where(sample_mask(1, settings.mask_frames) | sample_mask(2, settings.mask_bands),
                          log_mel.mean({1, 2}, true), log_mel));
}

}  // namespace

Batch Augmenter::load_augmented_batch(const BatchLoader& loader, const Clips& clips, int64_t step, int rank,
                                      int rank_count) const {
  Batch batch = loader.load_batch(clips, rank, rank_count);
  const RngKey step_key = rng_key / step;
  if (enabled.mixup && (step_key / "mixes").uniform() < settings.mixup_share) {
    apply_mixup(batch, loader.load_batch(sample_mixup_partners(clips, step_key / "partners"), rank, rank_count),
                loader.pseudo_labels.defined(), settings.mixup_alpha, step_key / "weights");
  }
  const int64_t time_pooling = std::llround(loader.grid.frame_seconds / loader.features.get_hop_seconds());
  if (enabled.stretch) apply_time_stretch(batch, settings.stretch_ratio, time_pooling, step_key / "stretch");
  if (enabled.filteraugment) apply_filter_augment(batch, settings.filter_db, step_key / "filter");
  if (enabled.shift) apply_shift(batch, settings, time_pooling, step_key / "shift");
  if (enabled.specaugment) apply_spec_augment(batch, settings, step_key / "masks");
  return batch;
}

}  // namespace sed
