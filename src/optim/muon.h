#pragma once

#include "optim/adam.h"

namespace sed {

/// Muon (Jordan et al., 2024): updates each weight matrix and convolution kernel with its orthogonalised momentum.
/// Groups of type `OptimizerType::kAdam` get Adam's update. The momentum is Adam's first moment, so Muon adds no state.
class Muon : public Optimizer {
 public:
  /// No group may be empty.
  Muon(const ParameterStore& store, const std::vector<ParameterGroup>& groups);

  void step(const at::Tensor& gradients, const StepScalars& scalars) override;
  [[nodiscard]] NamedTensors state_dict() const override { return adam_.state_dict(); }

 private:
  struct Group {
    ParameterGroup options;
    std::vector<at::Tensor> parameters, updates;  // 2-D views of the flat parameters and of `update_`
  };

  Adam adam_;
  at::Tensor update_;  // in the flat parameter layout
  std::vector<Group> groups_;
};

}  // namespace sed
