#include "optim/adam.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/_fused_adam.h>
#include <ATen/ops/zeros_like.h>

namespace sed {

Adam::Adam(const ParameterStore& store, const std::vector<ParameterGroup>& groups)
    : parameters_(store.flat_parameters()),
      first_moment_(at::zeros_like(parameters_)),
      second_moment_(at::zeros_like(parameters_)),
      state_(add_name_prefix("adam.first_moment.", store.split_by_parameter(first_moment_))) {
  state_.merge(add_name_prefix("adam.second_moment.", store.split_by_parameter(second_moment_)));
  for (const ParameterGroup& group : groups) groups_.emplace_back(group, store.find_flat_ranges(group.parameter_names));
}

void Adam::step(const at::Tensor& gradients, const StepScalars& scalars) {
  const at::Tensor step_number = scalars.step.to(at::kFloat);
  const at::Tensor found_non_finite = scalars.found_non_finite.to(at::kFloat);
  for (const Group& group : groups_) {
    const auto slice_group = [&](const at::Tensor& flat_tensor) {
      std::vector<at::Tensor> slices;
      slices.reserve(group.ranges.size());
      for (const auto& [begin, end] : group.ranges) slices.push_back(flat_tensor.slice(0, begin, end));
      return slices;
    };
    const std::vector<at::Tensor> parameters = slice_group(parameters_);
    apply_weight_decay(parameters, group.options, scalars);
    const at::Tensor learning_rate = scalars.learning_rate * group.options.learning_rate_scale;
    // The fused CUDA kernel accepts only a float32 learning rate.
    at::_fused_adam_(parameters, slice_group(gradients), slice_group(first_moment_), slice_group(second_moment_), {},
                     std::vector(parameters.size(), step_number),
                     learning_rate.is_cuda() ? learning_rate.to(at::kFloat) : learning_rate,
                     /*beta1=*/kBeta1, /*beta2=*/0.999, /*weight_decay=*/0, /*eps=*/1e-8, /*amsgrad=*/false,
                     /*maximize=*/false, /*grad_scale=*/{}, /*found_inf=*/found_non_finite);
  }
}

}  // namespace sed
