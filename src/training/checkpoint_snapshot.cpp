#include "training/checkpoint_snapshot.h"

#include <ATen/ops/cat.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>

#include "runtime/streams.h"

namespace sed {
namespace {

template <class T>
bool are_values_finite(const at::Tensor& tensor) {
  return std::ranges::all_of(std::span(tensor.data_ptr<T>(), tensor.numel()), [](T x) { return std::isfinite(x); });
}

}  // namespace

NamedTensors copy_to_host(const NamedTensors& tensors) {
  // Wider types come first, which keeps every tensor aligned in the buffer.
  auto entries = tensors | std::ranges::to<std::vector<std::pair<std::string, at::Tensor>>>();
  std::ranges::stable_sort(entries, std::greater(), [](const auto& entry) { return entry.second.itemsize(); });
  Tensors byte_rows;
  for (const auto& [name, tensor] : entries) byte_rows.push_back(tensor.detach().reshape(-1).view(at::kByte));
  const at::Tensor buffer = AsyncHostCopy(at::cat(byte_rows)).get();

  NamedTensors copies;
  int64_t offset = 0;
  for (const auto& [name, tensor] : entries) {
    const auto byte_count = static_cast<int64_t>(tensor.nbytes());
    copies[name] = buffer.narrow(0, offset, byte_count).view(tensor.scalar_type()).view(tensor.sizes());
    offset += byte_count;
  }
  return copies;
}

bool are_all_finite(const NamedTensors& tensors) {
  return std::ranges::all_of(std::views::values(tensors), [](const at::Tensor& tensor) {
    if (!tensor.is_floating_point()) return true;
    return tensor.scalar_type() == at::kDouble ? are_values_finite<double>(tensor) : are_values_finite<float>(tensor);
  });
}

}  // namespace sed
