#include "ops/autograd_function.h"

#include <torch/csrc/autograd/custom_function.h>

#include "runtime/dispatch_options.h"

namespace sed {
namespace {

namespace autograd = torch::autograd;

struct OperatorState : torch::CustomClassHolder {
  Tensors outputs;
  Tensors saved;
  std::function<Tensors(const Tensors&, const Tensors&)> backward;
  std::vector<size_t> defined_indices;  // into the inputs; autograd does not accept undefined tensors
  DispatchOptions dispatch_options = get_dispatch_options();  // of the forward pass
};

struct PrecomputedFunction : autograd::Function<PrecomputedFunction> {
  static Tensors forward(autograd::AutogradContext* context, at::TensorList /*inputs*/,
                         const c10::intrusive_ptr<OperatorState>& state) {
    context->save_for_backward(std::move(state->saved));
    context->saved_data["state"] = c10::IValue::make_capsule(state);
    return std::move(state->outputs);
  }

  static Tensors backward(autograd::AutogradContext* context, const Tensors& gradients) {
    const auto state = c10::static_intrusive_pointer_cast<OperatorState>(context->saved_data["state"].toCapsule());
    const DispatchGuard dispatch_guard(state->dispatch_options);  // for CUDA, autograd calls from its own threads
    const Tensors input_gradients = state->backward(gradients, context->get_saved_variables());
    Tensors defined_gradients;
    for (const size_t index : state->defined_indices) defined_gradients.push_back(input_gradients.at(index));
    defined_gradients.emplace_back();  // the `state` argument has no gradient
    return defined_gradients;
  }
};

}  // namespace

Tensors attach_multi_output_backward(Tensors outputs, const Tensors& inputs, const Tensors& saved,
                                     std::function<Tensors(const Tensors&, const Tensors&)> backward) {
  if (!at::GradMode::is_enabled()) return outputs;
  const auto state = c10::make_intrusive<OperatorState>();
  state->outputs = std::move(outputs);
  state->saved = saved;
  state->backward = std::move(backward);
  Tensors defined_inputs;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (!inputs[index].defined()) continue;
    defined_inputs.push_back(inputs[index]);
    state->defined_indices.push_back(index);
  }
  return PrecomputedFunction::apply(at::TensorList(defined_inputs), state);
}

at::Tensor attach_backward(at::Tensor output, const Tensors& inputs, const Tensors& saved, BackwardFunction backward) {
  return attach_multi_output_backward(
             {std::move(output)}, inputs, saved,
             [backward = std::move(backward)](const Tensors& gradients, const Tensors& saved_tensors) {
               return backward(gradients.front(), saved_tensors);
             })
      .front();
}

}  // namespace sed
