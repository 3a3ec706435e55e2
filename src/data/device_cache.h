#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <span>
#include <unordered_map>

#include "data/clip.h"

namespace sed {

/// A tensor on the training device with one row per cached clip.
class DeviceCache {
 public:
  /// Returns a host tensor with one row per clip.
  using CollateFunction = std::function<at::Tensor(std::span<const Clip>)>;

  DeviceCache(const Clips& clips, const CollateFunction& collate, at::Device device);

  /// Returns the rows of `clips`, which must be cached. Only the row indices are copied from the host.
  [[nodiscard]] at::Tensor gather(std::span<const Clip> clips) const;

 private:
  std::unordered_map<const c10::Half*, int64_t> row_by_features_;  // keyed by `Clip::features`
  at::Tensor values_;
};

}  // namespace sed
