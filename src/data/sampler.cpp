#include "data/sampler.h"

#include "base/error.h"

namespace sed {

BatchSampler::BatchSampler(const Clips& clips, const BatchSettings& batch_settings, RngKey key)
    : pools_{{{{}, batch_settings.strong}, {{}, batch_settings.weak}, {{}, batch_settings.unlabelled}}}, key_(key) {
  for (const Clip& clip : clips) pools_.at(static_cast<size_t>(clip.role)).clips.push_back(clip);
  for (Pool& pool : pools_) {
    if (pool.clips.empty()) pool.clips_per_batch = 0;
  }
  if (pools_[0].clips_per_batch + pools_[1].clips_per_batch == 0) {
    throw InputError(
        "a batch would contain no labelled clip: there are {} strong and {} weak clips, with batch.strong={} and "
        "batch.weak={}. Set a positive batch size for a role that has clips",
        pools_[0].clips.size(), pools_[1].clips.size(), batch_settings.strong, batch_settings.weak);
  }
}

Clips BatchSampler::sample_batch(int64_t step) const {
  Clips batch;
  for (int64_t role = 0; role < std::ssize(pools_); ++role) {
    const auto& [clips, clips_per_batch] = pools_.at(role);
    const int64_t pool_size = std::ssize(clips);
    for (int64_t sample_index = (step - 1) * clips_per_batch; sample_index < step * clips_per_batch; ++sample_index) {
      batch.push_back(
          clips[(key_ / role / (sample_index / pool_size)).permute_index(sample_index % pool_size, pool_size)]);
    }
  }
  return batch;
}

int64_t BatchSampler::get_batch_size() const {
  return pools_[0].clips_per_batch + pools_[1].clips_per_batch + pools_[2].clips_per_batch;
}

int64_t BatchSampler::get_steps_per_epoch(int64_t configured_step_count) const {
  if (configured_step_count > 0) return configured_step_count;
  int64_t step_count = INT64_MAX;
  for (const auto& [clips, clips_per_batch] : std::span(pools_).first(2)) {
    if (clips_per_batch > 0) step_count = std::min(step_count, std::ssize(clips) / clips_per_batch);
  }
  return std::max<int64_t>(step_count, 1);
}

}  // namespace sed
