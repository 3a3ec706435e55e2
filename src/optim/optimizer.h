#pragma once

#include <memory>

#include "optim/parameter_group.h"

namespace sed {

/// The scalar arguments of an optimiser step. They are on the device, so that one CUDA graph can replay any step.
struct StepScalars {
  at::Tensor learning_rate;
  at::Tensor step;              // 1-based
  at::Tensor found_non_finite;  // if true, the step changes neither the parameters nor the optimiser's state
};

/// Updates the parameters of a `ParameterStore` in place.
class Optimizer {
 public:
  Optimizer() = default;
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer() = default;

  /// `gradients` has the layout of `ParameterStore::flat_parameters()`. A step may be captured in a CUDA graph, so it
  /// must not read values from the device.
  virtual void step(const at::Tensor& gradients, const StepScalars& scalars) = 0;

  /// Returns the state by its names in a checkpoint. The tensors share storage with the optimiser.
  [[nodiscard]] virtual NamedTensors state_dict() const = 0;
};

/// Returns the optimiser that updates each of `groups` with its `optimizer_type`. A parameter may be in at most one
/// group, and is not updated if it is in none.
std::unique_ptr<Optimizer> make_optimizer(const ParameterStore& store, std::vector<ParameterGroup> groups);

/// Multiplies `parameters` by 1 - learning rate · weight decay, with the values of `group`.
void apply_weight_decay(at::TensorList parameters, const ParameterGroup& group, const StepScalars& scalars);

}  // namespace sed
