#include "optim/parameter_group.h"

namespace sed {

std::vector<ParameterGroup> make_parameter_groups(const ParameterStore& store, const MuonSettings& muon) {
  ParameterGroup adam_group;
  ParameterGroup muon_group{
      .optimizer_type = OptimizerType::kMuon, .weight_decay = muon.weight_decay, .muon_scale = muon.scale};
  for (const auto& [name, parameter] : store.named_parameters()) {
    const bool uses_muon = muon.scale > 0 && parameter.dim() >= 2 && !name.ends_with("_head.weight");
    (uses_muon ? muon_group : adam_group).parameter_names.insert(name);
  }
  return {std::move(adam_group), std::move(muon_group)};
}

}  // namespace sed
