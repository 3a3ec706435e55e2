#pragma once

#include "config/settings.h"
#include "nn/parameter_store.h"

namespace sed {

enum class OptimizerType : uint8_t { kAdam, kMuon };

/// Parameters that share an optimiser and its hyperparameters, like an element of PyTorch's `param_groups`.
struct ParameterGroup {
  std::set<std::string> parameter_names;
  OptimizerType optimizer_type = OptimizerType::kAdam;
  double learning_rate_scale = 1;  // the group's learning rate, relative to the scheduler's
  double weight_decay = 0;         // decoupled, as in AdamW: each step multiplies by 1 - learning rate · weight_decay
  double muon_scale = 1;           // the approximate RMS of Muon's update, relative to the group's learning rate
};

/// Assigns every parameter of `store` to a group. If `muon.scale` is positive, Muon gets the weight matrices and
/// convolution kernels, except those of the classifier heads. Adam gets all other parameters.
std::vector<ParameterGroup> make_parameter_groups(const ParameterStore& store, const MuonSettings& muon);

}  // namespace sed
