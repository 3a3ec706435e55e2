#include "data/device_cache.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>

#include "runtime/streams.h"

namespace sed {

DeviceCache::DeviceCache(const Clips& clips, const CollateFunction& collate, at::Device device) {
  constexpr int64_t kClipsPerCopy = 64;
  const at::Tensor empty_batch = collate({});
  std::vector<int64_t> shape = empty_batch.sizes().vec();
  shape.front() = std::ssize(clips);
  values_ = at::empty(shape, empty_batch.options().device(device));
  for (int64_t first_row = 0; first_row < std::ssize(clips); first_row += kClipsPerCopy) {
    const int64_t row_count = std::min(kClipsPerCopy, std::ssize(clips) - first_row);
    values_.narrow(0, first_row, row_count).copy_(collate(std::span(clips).subspan(first_row, row_count)));
  }
  for (int64_t row = 0; row < std::ssize(clips); ++row) row_by_features_[clips[row].features] = row;
}

at::Tensor DeviceCache::gather(std::span<const Clip> clips) const {
  std::vector<int64_t> row_indices;
  for (const Clip& clip : clips) row_indices.push_back(row_by_features_.at(clip.features));
  return values_.index_select(0, copy_to_device(at::tensor(row_indices, at::kLong), values_.device()));
}

}  // namespace sed
