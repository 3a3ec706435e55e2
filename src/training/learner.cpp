#include "training/learner.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>

#include "runtime/profile_range.h"

namespace sed {
Learner::Learner(Network student, std::unique_ptr<Objective> objective, ProcessGroup group, RngKey rng_key,
                 const MuonSettings& muon_settings)
    : student_(std::move(student)),
      objective_(std::move(objective)),
      group_(std::move(group)),
      rng_key_(rng_key),
      gradient_reducer_(student_.parameter_store()),
      optimizer_(make_optimizer(student_.parameter_store(),
                                make_parameter_groups(student_.parameter_store(), muon_settings))) {}

Learner::PendingStep Learner::enqueue_step(const Batch& batch, int64_t step, const TrainingHistory& history) {
  const ProfileRange range("step");
  const Watchdog::Guard watchdog_guard = group_.arm_watchdog();
  const ExecutionContext& context = student_.context();
  const DispatchGuard dispatch_guard(context.dispatch_options);
  const auto [learning_rate, consistency_weight, ema_weight] = objective_->compute_schedule(step, history);
  const at::Tensor host_scalars = at::tensor({static_cast<double>(step), learning_rate, consistency_weight, ema_weight},
                                             context.get_parameter_options().device(at::kCPU));

  // Every value that varies between steps is in these tensors, so that one captured CUDA graph can replay any step.
  Tensors inputs = {
      copy_to_device(host_scalars, context.device),
      PerClipRng::from_step_key(rng_key_ / step, batch.first_clip_index, batch.local_counts.get_total(), context.device)
          .clip_keys};
  for_each_batch_tensor([&](BatchTensorKind, const at::Tensor& tensor) { inputs.push_back(tensor); }, batch);
  const auto run_step = [&](const Tensors& step_inputs) {
    Batch step_batch = batch;
    size_t input_index = 2;
    for_each_batch_tensor([&](BatchTensorKind, at::Tensor& tensor) { tensor = step_inputs[input_index++]; },
                          step_batch);
    const Tensors scalars = step_inputs[0].unbind();
    return forward_backward_update(step_batch, {step_inputs[1]}, scalars[0], {scalars[1], scalars[2], scalars[3]});
  };
  const bool uses_graph = context.uses_cuda_graphs && (group_.is_capturable() || !context.device.is_cuda());
  return {.step = step,
          .learning_rate = learning_rate,
          .statistics = AsyncHostCopy(uses_graph ? graph_runner_(inputs, run_step) : run_step(inputs))};
}

at::Tensor Learner::forward_backward_update(const Batch& batch, const PerClipRng& rng, const at::Tensor& step,
                                            const ScheduleValues<at::Tensor>& schedule) {
  const ProcessGroup group = batch.is_padding ? group_.make_zero_contribution_group() : group_;
  const ForwardContext forward_context{
      .global_batch = GlobalBatch{group.make_all_reducer(), batch.global_counts.get_total()},
      .dropout = {student_.spec().model.dropout, rng}};
  std::optional<ProfileRange> range(std::in_place, "forward");
  const Tensors loss_terms = objective_->compute_loss_terms(student_, batch, forward_context, schedule);
  const at::Tensor losses = at::stack(loss_terms).detach();
  range.emplace("backward");
  gradient_reducer_.compute_gradients(loss_terms.front(), group, losses);

  range.emplace("optimizer");
  // The losses and gradients are already all-reduced, so all ranks agree on whether to skip the update.
  at::Tensor statistics = at::cat({losses, gradient_reducer_.flat_gradients().abs().amax(0, /*keepdim=*/true)});
  const at::Tensor found_non_finite = statistics.isfinite().all().logical_not();
  optimizer_->step(gradient_reducer_.flat_gradients(),
                   {.learning_rate = schedule.learning_rate, .step = step, .found_non_finite = found_non_finite});
  objective_->on_optimizer_step(student_, schedule);
  return statistics;
}

NamedLosses Learner::wait_for_losses(const PendingStep& pending_step) const {
  const Watchdog::Guard watchdog_guard = group_.arm_watchdog();
  const at::Tensor& statistics = pending_step.statistics.get();
  if (!statistics.isfinite().all().item<bool>()) {
    throw CollectiveError(ExitStatus::kFailure,
                          format_string("training diverged: the loss or its gradient is not finite at step "
                                        "{}. Try a lower learning rate",
                                        pending_step.step));
  }
  NamedLosses losses;
  for (const std::string& name : objective_->get_loss_names())
    losses.emplace_back(name, statistics[std::ssize(losses)].item<double>());
  return losses;
}

std::map<std::string, const Network*> Learner::get_networks() const {
  auto networks_by_name = objective_->get_auxiliary_models();
  networks_by_name["student"] = &student_;
  return networks_by_name;
}

NamedTensors Learner::network_state_dict() const {
  NamedTensors state;
  for (const auto& [name, network] : get_networks())
    state.merge(add_name_prefix(name + '.', network->parameter_store().state_dict()));
  return state;
}

}  // namespace sed
