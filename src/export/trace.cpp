#include "export/trace.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/core/grad_mode.h>
#include <c10/util/ScopeExit.h>
#include <torch/library.h>

#include "export/operators.h"

namespace sed::onnx {
namespace {

/// This dispatch key has a higher priority than autograd, so the tracer sees `gru` before it is decomposed. LibTorch
/// does not use the key.
constexpr c10::DispatchKey kTracerKey = c10::DispatchKey::DeferredInit;

/// Tracks the tensors that depend on the traced input. Every other tensor becomes a constant.
class Tracer {
 public:
  explicit Tracer(Graph& graph) : graph_(graph) {}

  void bind_tensor(const at::Tensor& x, const Value& value) {
    traced_values_[x.unsafeGetTensorImpl()] = value;
    weak_references_.emplace_back(x.getIntrusivePtr());
  }

  Value get_graph_value(const c10::IValue& x) {
    if (!x.isTensor()) return graph_.make_float(x.toScalar().toDouble());
    return is_traced(x) ? traced_values_.at(x.unsafeToTensorImpl()) : graph_.make_constant(x.toTensor().to(at::kFloat));
  }

  void record_call(const c10::OperatorHandle& op, c10::Stack& stack) {
    const c10::FunctionSchema& schema = op.schema();
    const std::vector<c10::IValue> arguments = torch::jit::last(stack, schema.arguments().size()).vec();
    op.callBoxed(stack);
    if (std::ranges::none_of(arguments, [&](const c10::IValue& element) { return is_traced(element); })) return;
    const at::Tensor result = torch::jit::last(stack, schema.returns().size()).front().toTensor();
    bind_tensor(result,
                convert_operator(graph_, {schema, arguments, result, std::bind_front(&Tracer::get_graph_value, this)}));
  }

 private:
  [[nodiscard]] bool is_traced(const c10::IValue& x) const {
    if (x.isList())
      return std::ranges::any_of(x.toListRef(), [&](const c10::IValue& element) { return is_traced(element); });
    return x.isTensor() && traced_values_.contains(x.unsafeToTensorImpl());
  }

  Graph& graph_;
  std::map<const c10::TensorImpl*, Value> traced_values_;
  // Weak references keep each TensorImpl allocated, so that no address in `traced_values_` is reused.
  std::vector<c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>> weak_references_;
};

thread_local Tracer* active_tracer = nullptr;

void intercept_call(const c10::OperatorHandle& op, c10::Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard exclude_nested_calls(kTracerKey);
  active_tracer->record_call(op, *stack);
}

}  // namespace

Value trace_function(Graph& graph, const Value& input, const at::Tensor& example_input,
                     const std::function<at::Tensor(const at::Tensor&)>& function) {
  static const torch::Library library = [] {
    torch::Library fallback_library(torch::Library::IMPL, "_", kTracerKey, __FILE__, __LINE__);
    fallback_library.fallback(torch::CppFunction::makeFromBoxedFunction<&intercept_call>());
    return fallback_library;
  }();
  Tracer tracer(graph);
  tracer.bind_tensor(example_input, input);
  const at::Tensor output = [&] {
    active_tracer = &tracer;
    const auto reset_tracer = c10::make_scope_exit([] { active_tracer = nullptr; });
    const at::NoGradGuard no_grad;
    const c10::impl::IncludeDispatchKeyGuard guard(kTracerKey);
    return function(example_input);
  }();
  return tracer.get_graph_value(output);
}

}  // namespace sed::onnx
