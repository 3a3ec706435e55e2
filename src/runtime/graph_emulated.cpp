#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/ScopeExit.h>
#include <torch/library.h>

#include <cmath>

#include "runtime/graph.h"

// An emulated graph is a list of LibTorch operator calls, each bound to the tensors and scalars of the capture. Code
// that would replay incorrectly in a CUDA graph therefore replays incorrectly on the CPU too.
namespace sed {
namespace {

/// The dispatch key that intercepts operators during a capture. It is below autograd, and otherwise unused in C++.
constexpr c10::DispatchKey kCaptureKey = c10::DispatchKey::Fake;

using GraphNodes = std::vector<std::function<void()>>;
thread_local GraphNodes* captured_nodes = nullptr;

/// Returns an alias of `value` that is detached from autograd and unaffected by later in-place changes of shape.
c10::IValue make_alias(const c10::IValue& value) {
  if (value.isTensor()) return value.toTensor().defined() ? value.toTensor().tensor_data() : at::Tensor();
  if (!value.isTensorList()) return value;
  std::vector<at::Tensor> tensors;
  for (const at::Tensor& tensor : value.toTensorVector()) tensors.push_back(make_alias(tensor).toTensor());
  return tensors;
}

c10::Stack alias_stack_top(const c10::Stack& stack, size_t value_count) {
  c10::Stack values;
  for (const c10::IValue& value : torch::jit::last(stack, value_count)) values.push_back(make_alias(value));
  return values;
}

void replay_operator(const c10::OperatorHandle& op, c10::Stack stack, const c10::Stack& results) {
  op.callBoxed(stack);
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i].isTensor() || !results[i].toTensor().defined()) continue;
    const at::Tensor& captured_output = results[i].toTensor();
    if (op.schema().name().contains("empty")) {
      captured_output.fill_(captured_output.is_floating_point() ? NAN
                                                                : 1);  // a replay does not repeat the host's writes
    } else if (!captured_output.is_alias_of(stack[i].toTensor())) {
      captured_output.copy_(stack[i].toTensor());
    }
  }
}

void capture_operator(const c10::OperatorHandle& op, c10::Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard exclude_nested_operators(kCaptureKey);
  TORCH_CHECK(!op.hasTag(at::Tag::data_dependent_output) && !op.hasTag(at::Tag::dynamic_output_shape),
              op.schema().name(), " synchronises the host with the GPU, so a CUDA graph cannot capture it");
  c10::Stack arguments = alias_stack_top(*stack, op.schema().arguments().size());
  op.callBoxed(stack);
  if (op.hasTag(at::Tag::inplace_view)) return;
  captured_nodes->emplace_back(
      [op, arguments = std::move(arguments), results = alias_stack_top(*stack, op.schema().returns().size())] {
        replay_operator(op, arguments, results);
      });
}

}  // namespace

std::function<void()> capture_graph(const std::function<void()>& function) {
  static const torch::Library library = [] {
    torch::Library fallback_library(torch::Library::IMPL, "_", kCaptureKey, __FILE__, __LINE__);
    fallback_library.fallback(torch::CppFunction::makeFromBoxedFunction<&capture_operator>());
    return fallback_library;
  }();
  GraphNodes nodes;
  {
    captured_nodes = &nodes;
    const auto capture_guard = c10::make_scope_exit([] { captured_nodes = nullptr; });
    const c10::impl::IncludeDispatchKeyGuard guard(kCaptureKey);
    function();
  }
  return [nodes = std::move(nodes)] {
    const at::AutoDispatchBelowADInplaceOrView no_autograd;
    for (const auto& node : nodes) node();
  };
}

void run_as_graph_node(const std::function<void()>& function) {
  const c10::impl::ExcludeDispatchKeyGuard exclude_nested_operators(kCaptureKey);
  if (captured_nodes != nullptr) captured_nodes->push_back(function);
  function();
}

}  // namespace sed
