#pragma once

#include "optim/optimizer.h"

namespace sed {

/// Adam with PyTorch's default hyperparameters and decoupled weight decay. Each group's update is one fused kernel.
class Adam : public Optimizer {
 public:
  static constexpr double kBeta1 = 0.9;

  /// No group may be empty.
  Adam(const ParameterStore& store, const std::vector<ParameterGroup>& groups);

  void step(const at::Tensor& gradients, const StepScalars& scalars) override;
  [[nodiscard]] NamedTensors state_dict() const override { return state_; }

  [[nodiscard]] const at::Tensor& first_moment() const { return first_moment_; }

 private:
  struct Group {
    ParameterGroup options;
    std::vector<FlatRange> ranges;
  };

  std::vector<Group> groups_;
  at::Tensor parameters_, first_moment_, second_moment_;  // in the flat parameter layout
  NamedTensors state_;
};

}  // namespace sed
