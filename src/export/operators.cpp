#include "export/operators.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/upsample_nearest1d.h>

#include <numeric>

#include "base/error.h"

// Every shape is static, so an operator that only changes a tensor's shape is exported as a Reshape to the traced
// output shape.
namespace sed::onnx {
namespace {

class CallConverter {
 public:
  CallConverter(Graph& graph, const OperatorCall& call) : graph_(graph), call_(call) {}

  Value convert_call() {
    const std::string name = call_.schema.name().substr(std::size("aten:"));
    if (const auto entry = get_converters().find(name); entry != get_converters().end()) return entry->second(*this);
    throw Error(ExitStatus::kFailure,
                format_string("cannot export the operator {}: export/operators.cpp has no converter for it", name));
  }

 private:
  using Converter = std::function<Value(CallConverter&)>;

  static const std::map<std::string, Converter>& get_converters() {
    using Self = CallConverter;
    const auto bind_op_type = [](Value (Self::*method)(const char*), const char* op_type) {
      return [=](Self& self) { return (self.*method)(op_type); };
    };
    static const std::map<std::string, Converter> converters = {
        {"add", bind_op_type(&Self::convert_binary, "Add")},
        {"addcmul", &Self::convert_addcmul},
        {"amax", bind_op_type(&Self::convert_reduction, "ReduceMax")},
        {"amin", bind_op_type(&Self::convert_reduction, "ReduceMin")},
        {"avg_pool2d", &Self::convert_avg_pool2d},
        {"bmm", bind_op_type(&Self::convert_binary, "MatMul")},
        {"cat", &Self::convert_cat_or_stack},
        {"clamp_min", bind_op_type(&Self::convert_binary, "Max")},
        {"constant_pad_nd", &Self::convert_pad},
        {"contiguous", &Self::get_input},
        {"conv2d", &Self::convert_conv2d},
        {"div", bind_op_type(&Self::convert_binary, "Div")},
        {"div_", bind_op_type(&Self::convert_binary, "Div")},
        {"flatten", &Self::convert_view},
        {"gru", &Self::convert_gru},
        {"lerp", &Self::convert_lerp},
        {"linear", &Self::convert_linear},
        {"mT", [](Self& self) { return self.convert_transpose(-2, -1); }},
        {"mean", bind_op_type(&Self::convert_reduction, "ReduceMean")},
        {"mul", bind_op_type(&Self::convert_binary, "Mul")},
        {"narrow", [](Self& self) { return self.convert_slice(self.get_int("start"), self.get_int("length")); }},
        {"new_zeros", [](Self& self) { return self.graph_.make_constant(self.call_.result.to(at::kFloat)); }},
        {"permute",
         [](Self& self) { return self.graph_("Transpose", {self.get_input()}, {{"perm", self.get_ints("dims")}}); }},
        {"relu", bind_op_type(&Self::convert_unary, "Relu")},
        {"rsqrt", [](Self& self) { return self.graph_("Reciprocal", {self.convert_unary("Sqrt")}); }},
        {"select", [](Self& self) { return self.reshape_to_result(self.convert_slice(self.get_int("index"), 1)); }},
        {"sigmoid", bind_op_type(&Self::convert_unary, "Sigmoid")},
        {"silu", [](Self& self) { return self.graph_("Mul", {self.get_input(), self.convert_unary("Sigmoid")}); }},
        {"softmax",
         [](Self& self) { return self.graph_("Softmax", {self.get_input()}, {{"axis", self.get_int("dim")}}); }},
        {"square", [](Self& self) { return self.graph_("Mul", {self.get_input(), self.get_input()}); }},
        {"squeeze", &Self::convert_view},
        {"stack", &Self::convert_cat_or_stack},
        {"sub", bind_op_type(&Self::convert_binary, "Sub")},
        {"sum", bind_op_type(&Self::convert_reduction, "ReduceSum")},
        {"to", &Self::get_input},
        {"transpose", [](Self& self) { return self.convert_transpose(self.get_int("dim0"), self.get_int("dim1")); }},
        {"type_as", &Self::get_input},
        {"unflatten", &Self::convert_view},
        {"unsqueeze", &Self::convert_view},
        {"upsample_nearest2d", &Self::convert_upsample},
        {"view", &Self::convert_view},
    };
    return converters;
  }

  [[nodiscard]] const c10::IValue& get_argument(std::string_view name) const {
    return call_.arguments.at(call_.schema.argumentIndexWithName(name).value());  // NOLINT(*-optional-access)
  }
  [[nodiscard]] int64_t get_int(std::string_view name) const { return get_argument(name).toInt(); }
  [[nodiscard]] Ints get_ints(std::string_view name) const { return get_argument(name).toIntVector(); }
  [[nodiscard]] Value get_value(size_t index) const { return call_.get_graph_value(call_.arguments.at(index)); }
  [[nodiscard]] Value get_input() const { return get_value(0); }
  [[nodiscard]] at::IntArrayRef get_input_shape() const { return call_.arguments.front().toTensor().sizes(); }

  /// Returns a 2-D argument as {frames, bins}. A single value applies to both dimensions.
  [[nodiscard]] Ints get_int_pair(std::string_view name) const {
    return {get_ints(name).front(), get_ints(name).back()};
  }

  void assert_argument_is_one(std::string_view name) const {
    TORCH_INTERNAL_ASSERT(!call_.schema.argumentIndexWithName(name) || get_argument(name).toScalar().toDouble() == 1);
  }

  Value reshape_to_result(const Value& input) {
    return graph_("Reshape", {input, graph_.make_ints(call_.result.sizes())});
  }
  Value convert_view() { return reshape_to_result(get_input()); }
  Value convert_unary(const char* op_type) { return graph_(op_type, {get_input()}); }

  Value convert_binary(const char* op_type) {
    assert_argument_is_one("alpha");
    return graph_(op_type, {get_input(), get_value(1)});
  }

  Value convert_addcmul() {
    assert_argument_is_one("value");
    return graph_("Add", {graph_("Mul", {get_value(1), get_value(2)}), get_input()});
  }

  Value convert_lerp() {
    return graph_("Add", {get_input(), graph_("Mul", {graph_("Sub", {get_value(1), get_input()}), get_value(2)})});
  }

  Value convert_reduction(const char* op_type) {
    return graph_(op_type, {get_input(), graph_.make_ints(get_ints("dim"))},
                  {{"keepdims", int64_t{get_argument("keepdim").toBool()}}});
  }

  Value convert_slice(int64_t start, int64_t length) {
    return graph_("Slice", {get_input(), graph_.make_ints(start), graph_.make_ints(start + length),
                            graph_.make_ints(get_int("dim"))});
  }

  Value convert_transpose(int64_t dim0, int64_t dim1) {
    const auto dim_count = static_cast<int64_t>(get_input_shape().size());
    Ints permutation(dim_count);
    std::ranges::iota(permutation, 0);
    std::swap(permutation[(dim0 + dim_count) % dim_count], permutation[(dim1 + dim_count) % dim_count]);
    return graph_("Transpose", {get_input()}, {{"perm", permutation}});
  }

  Value convert_cat_or_stack() {
    Values inputs;
    for (const c10::IValue& element : call_.arguments.front().toListRef()) {
      const bool is_stacked = element.toTensor().dim() < call_.result.dim();
      inputs.push_back(is_stacked
                           ? graph_("Unsqueeze", {call_.get_graph_value(element), graph_.make_ints(get_int("dim"))})
                           : call_.get_graph_value(element));
    }
    return graph_("Concat", inputs, {{"axis", get_int("dim")}});
  }

  /// Supports padding of the last dimension only.
  Value convert_pad() {
    return graph_("Pad", {get_input(), graph_.make_ints(get_ints("pad")), get_value(2), graph_.make_ints(-1)});
  }

  Value convert_linear() {
    return graph_("Add", {graph_("MatMul", {get_input(), call_.get_graph_value(get_argument("weight").toTensor().t())}),
                          get_value(2)});
  }

  Value convert_conv2d() {
    Values inputs = {get_input(), get_value(1)};
    if (get_argument("bias").isTensor() && get_argument("bias").toTensor().defined()) inputs.push_back(get_value(2));
    const Ints padding = get_int_pair("padding");
    return graph_("Conv", inputs,
                  {{"strides", get_int_pair("stride")},
                   {"pads", Ints{padding[0], padding[1], padding[0], padding[1]}},
                   {"dilations", get_int_pair("dilation")},
                   {"group", get_int("groups")}});
  }

  Value convert_avg_pool2d() {
    return graph_("AveragePool", {get_input()},
                  {{"kernel_shape", get_int_pair("kernel_size")}, {"strides", get_int_pair("kernel_size")}});
  }

  /// Runtimes round nearest-neighbour coordinates differently, so this gathers the indices that LibTorch computes.
  Value convert_upsample() {
    Value upsampled = get_input();
    for (const int64_t axis : {2, 3}) {
      const at::Tensor indices = at::arange(get_input_shape()[axis], at::kDouble).view({1, 1, -1});
      const at::Tensor source_indices =
          at::upsample_nearest1d(indices, call_.result.size(axis)).flatten().to(at::kLong);
      upsampled = graph_("Gather", {upsampled, graph_.make_constant(source_indices)}, {{"axis", axis}});
    }
    return upsampled;
  }

  /// Supports one bidirectional layer with batch_first. ONNX orders the update gate before the reset gate.
  Value convert_gru() {
    const std::vector<at::Tensor> weights = get_argument("params").toTensorVector();
    const auto stack_directions = [&](size_t index) {
      const auto gates = at::stack({weights[index], weights[4 + index]}).chunk(3, 1);
      return at::cat({gates[1], gates[0], gates[2]}, 1);
    };
    const Value hidden_states =
        graph_("GRU",
               {graph_("Transpose", {get_input()}, {{"perm", Ints{1, 0, 2}}}),
                call_.get_graph_value(stack_directions(0)), call_.get_graph_value(stack_directions(1)),
                call_.get_graph_value(at::cat({stack_directions(2), stack_directions(3)}, 1))},
               {{"direction", "bidirectional"}, {"hidden_size", weights[1].size(1)}, {"linear_before_reset", 1}});
    return reshape_to_result(graph_("Transpose", {hidden_states}, {{"perm", Ints{2, 0, 1, 3}}}));
  }

  Graph& graph_;
  const OperatorCall& call_;
};

}  // namespace

Value convert_operator(Graph& graph, const OperatorCall& call) { return CallConverter(graph, call).convert_call(); }

}  // namespace sed::onnx
