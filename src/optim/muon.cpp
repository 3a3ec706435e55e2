#include "optim/muon.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/_foreach_sub.h>
#include <ATen/ops/zeros_like.h>

#include <cmath>

#include "ops/matmul.h"

namespace sed {
namespace {

/// Returns a matrix with about the same singular vectors as `matrix`, and all singular values near 1. Runs five
/// Newton-Schulz iterations with the Muon authors' quintic, which is steep at 0 and need not converge.
at::Tensor orthogonalise_matrix(const at::Tensor& matrix) {
  if (matrix.size(0) > matrix.size(1)) return orthogonalise_matrix(matrix.t()).t();
  at::Tensor x = matrix / (matrix.norm() + 1e-12);
  for (int iteration = 0; iteration < 5; ++iteration) {
    const at::Tensor gram = multiply_matrices(x, x.t());
    x = multiply_matrices(multiply_matrices(gram, gram).mul_(2.0315).add_(gram, -4.775), x).add_(x, 3.4445);
  }
  return x;
}

/// Returns `groups` with a learning rate of 0 for Muon's groups, so that Adam only updates their moments.
std::vector<ParameterGroup> make_adam_groups(std::vector<ParameterGroup> groups) {
  for (ParameterGroup& group : groups) {
    if (group.optimizer_type == OptimizerType::kMuon) group.learning_rate_scale = group.weight_decay = 0;
  }
  return groups;
}

at::Tensor view_as_matrix(const at::Tensor& x) { return flatten_in_storage_order(x).view({x.size(0), -1}); }

}  // namespace

Muon::Muon(const ParameterStore& store, const std::vector<ParameterGroup>& groups)
    : adam_(store, make_adam_groups(groups)), update_(at::zeros_like(store.flat_parameters())) {
  const NamedTensors parameters = store.split_by_parameter(store.flat_parameters());
  const NamedTensors updates = store.split_by_parameter(update_);
  for (const ParameterGroup& options : groups) {
    if (options.optimizer_type != OptimizerType::kMuon) continue;
    Group& group = groups_.emplace_back(options);
    for (const std::string& name : options.parameter_names) {
      group.parameters.push_back(view_as_matrix(parameters.at(name)));
      group.updates.push_back(view_as_matrix(updates.at(name)));
    }
  }
}

void Muon::step(const at::Tensor& gradients, const StepScalars& scalars) {
  adam_.step(gradients, scalars);
  update_.copy_(adam_.first_moment()).lerp_(gradients, 1 - Adam::kBeta1);  // Nesterov momentum
  update_.masked_fill_(scalars.found_non_finite, 0);
  for (const auto& [options, parameters, updates] : groups_) {
    for (const at::Tensor& matrix : updates)
      matrix.copy_(orthogonalise_matrix(matrix) * std::sqrt(std::max(matrix.size(0), matrix.size(1))));  // RMS near 1
    at::_foreach_mul_(updates, scalars.learning_rate * (options.learning_rate_scale * options.muon_scale));
    apply_weight_decay(parameters, options, scalars);
    at::_foreach_sub_(parameters, updates);
  }
}

}  // namespace sed
