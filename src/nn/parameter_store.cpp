#include "nn/parameter_store.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/full.h>
#include <ATen/ops/zeros.h>

#include <cmath>

namespace sed {
namespace {

/// Rounds the element count up to a multiple of 16, so that each parameter is aligned to a cache line.
int64_t get_padded_numel(const at::Tensor& tensor) { return (tensor.numel() + 15) / 16 * 16; }

}  // namespace

at::Tensor ParameterStore::register_parameter(const std::string& name, at::IntArrayRef shape, double initial_value) {
  return parameters_[name] = at::full(shape, initial_value, at::kFloat);
}

at::Tensor ParameterStore::register_buffer(const std::string& name, const at::Tensor& initial_value) {
  return buffers_[name] = initial_value;
}

void ParameterStore::allocate(const at::TensorOptions& options) {
  int64_t total_numel = 0;
  for (const auto& entry : parameters_) total_numel += get_padded_numel(entry.second);
  flat_parameters_ = at::zeros({total_numel}, options);
  for (const auto& [name, view] : split_by_parameter(flat_parameters_))
    parameters_.at(name).set_data(view.copy_(parameters_.at(name)));
  for (const auto& [name, buffer] : buffers_) {
    buffer.set_data(buffer.to(buffer.is_floating_point() ? options : options.dtype(buffer.dtype())));
  }
}

void ParameterStore::init_xavier_uniform(RngKey key) const {
  for (const auto& [name, parameter] : parameters_) {
    if (parameter.dim() < 2) continue;
    const int64_t fan_in_plus_fan_out = parameter.numel() / parameter.size(0) + parameter.numel() / parameter.size(1);
    const double bound = std::sqrt(6 / static_cast<double>(fan_in_plus_fan_out));
    const RngKey parameter_key = key / name;
    const at::Tensor values = at::empty(parameter.sizes(), at::kFloat);
    auto* value = values.data_ptr<float>();
    for (int64_t i = 0; i < values.numel(); ++i)
      value[i] = static_cast<float>((parameter_key / i).uniform(-bound, bound));
    parameter.detach().copy_(values);
  }
}

NamedTensors ParameterStore::split_by_parameter(const at::Tensor& flat_tensor) const {
  NamedTensors views;
  int64_t offset = 0;
  for (const auto& [name, parameter] : parameters_) {
    const at::Tensor segment = flat_tensor.narrow(0, offset, parameter.numel());
    const at::IntArrayRef shape = parameter.sizes();
    // Convolution weights are stored channels-last.
    views[name] = shape.size() == 4 ? segment.view({shape[0], shape[2], shape[3], shape[1]}).permute({0, 3, 1, 2})
                                    : segment.view(shape);
    offset += get_padded_numel(parameter);
  }
  return views;
}

std::vector<FlatRange> ParameterStore::find_flat_ranges(const std::set<std::string>& names) const {
  std::vector<FlatRange> ranges;
  for (const auto& [name, view] : split_by_parameter(flat_parameters_)) {
    if (!names.contains(name)) continue;
    const int64_t begin = view.storage_offset();
    if (ranges.empty() || ranges.back().end != begin) ranges.emplace_back(begin, begin);
    ranges.back().end += get_padded_numel(view);
  }
  return ranges;
}

at::Tensor flatten_in_storage_order(const at::Tensor& x) {
  return (x.dim() == 4 ? x.permute({0, 2, 3, 1}) : x).reshape(-1);
}

NamedTensors ParameterStore::state_dict() const {
  NamedTensors state = parameters_;
  state.insert_range(buffers_);
  return state;
}

}  // namespace sed
