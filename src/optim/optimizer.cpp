#include "optim/optimizer.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/_foreach_mul.h>

#include <algorithm>

#include "optim/adam.h"
#include "optim/muon.h"

namespace sed {

std::unique_ptr<Optimizer> make_optimizer(const ParameterStore& store, std::vector<ParameterGroup> groups) {
  std::erase_if(groups, [](const ParameterGroup& group) { return group.parameter_names.empty(); });
  std::set<std::string> grouped_names;
  for (const ParameterGroup& group : groups) {
    for (const std::string& name : group.parameter_names) {
      TORCH_CHECK(store.named_parameters().contains(name), "make_optimizer: there is no parameter named ", name);
      TORCH_CHECK(grouped_names.insert(name).second, "make_optimizer: the parameter ", name, " is in several groups");
    }
  }
  if (std::ranges::contains(groups, OptimizerType::kMuon, &ParameterGroup::optimizer_type))
    return std::make_unique<Muon>(store, groups);
  return std::make_unique<Adam>(store, groups);
}

void apply_weight_decay(at::TensorList parameters, const ParameterGroup& group, const StepScalars& scalars) {
  if (group.weight_decay == 0) return;
  const at::Tensor factor = 1 - scalars.learning_rate * (group.learning_rate_scale * group.weight_decay);
  at::_foreach_mul_(parameters, factor.masked_fill(scalars.found_non_finite, 1));
}

}  // namespace sed
