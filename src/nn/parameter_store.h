#pragma once

#include <ATen/core/Tensor.h>

#include <set>
#include <string>
#include <vector>

#include "base/random.h"
#include "serialization/safetensors.h"

namespace sed {

/// The elements [begin, end) of a tensor in the layout of `ParameterStore::flat_parameters()`.
struct FlatRange {
  int64_t begin;
  int64_t end;
};

/// A network's named parameters and buffers. The parameters are views of one flat tensor, so that the Adam step, the
/// EMA update and the all-reduce are each one operation.
class ParameterStore {
 public:
  /// Layers register their tensors and keep the returned handles. `allocate` then rebinds the handles to their final
  /// storage.
  at::Tensor register_parameter(const std::string& name, at::IntArrayRef shape, double initial_value);
  at::Tensor register_buffer(const std::string& name, const at::Tensor& initial_value);
  void allocate(const at::TensorOptions& options);

  /// Applies Xavier uniform initialisation to every parameter with two or more dimensions. The values depend only on
  /// `key` and the parameter's name.
  void init_xavier_uniform(RngKey key) const;

  [[nodiscard]] const NamedTensors& named_parameters() const { return parameters_; }
  [[nodiscard]] const at::Tensor& flat_parameters() const { return flat_parameters_; }

  /// Returns a view of `flat_tensor` for each parameter. `flat_tensor` must have the layout of `flat_parameters()`.
  [[nodiscard]] NamedTensors split_by_parameter(const at::Tensor& flat_tensor) const;

  /// Returns the ranges that hold the parameters in `names` and their padding. Adjacent ranges are merged.
  [[nodiscard]] std::vector<FlatRange> find_flat_ranges(const std::set<std::string>& names) const;

  /// Returns the parameters and buffers by name. The tensors share storage with the network.
  [[nodiscard]] NamedTensors state_dict() const;

 private:
  NamedTensors parameters_;
  NamedTensors buffers_;
  at::Tensor flat_parameters_;
};

/// Flattens a parameter or its gradient in the element order of `ParameterStore::flat_parameters()`. Returns a view if
/// `x` already has that memory layout.
at::Tensor flatten_in_storage_order(const at::Tensor& x);

/// A prefix in the dotted hierarchy of tensor names, under which a layer registers its tensors.
class ParameterScope {
 public:
  explicit ParameterScope(ParameterStore& store) : store_(&store) {}

  ParameterScope operator/(const std::string& name) const { return {store_, prefix_ + name + '.'}; }
  ParameterScope operator/(size_t index) const { return *this / std::to_string(index); }

  [[nodiscard]] const std::string& prefix() const { return prefix_; }

  [[nodiscard]] at::Tensor register_parameter(const std::string& name, at::IntArrayRef shape,
                                              double initial_value = 0) const {
    return store_->register_parameter(prefix_ + name, shape, initial_value);
  }
  [[nodiscard]] at::Tensor register_buffer(const std::string& name, const at::Tensor& initial_value) const {
    return store_->register_buffer(prefix_ + name, initial_value);
  }

 private:
  ParameterScope(ParameterStore* store, std::string prefix) : store_(store), prefix_(std::move(prefix)) {}

  ParameterStore* store_;
  std::string prefix_;
};

}  // namespace sed
