#include "export/onnx_graph.h"

#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/tensor.h>

#include <ranges>
#include <set>

#include "base/error.h"
#include "base/version.h"

namespace sed::onnx {
namespace {

using ::onnx::AttributeProto;

void set_attribute_value(AttributeProto& attribute, int64_t value) {
  attribute.set_type(AttributeProto::INT);
  attribute.set_i(value);
}

void set_attribute_value(AttributeProto& attribute, const Ints& values) {
  attribute.set_type(AttributeProto::INTS);
  attribute.mutable_ints()->Assign(values.begin(), values.end());
}

void set_attribute_value(AttributeProto& attribute, const std::string& value) {
  attribute.set_type(AttributeProto::STRING);
  attribute.set_s(value);
}

void set_attribute_value(AttributeProto& attribute, const Subgraph& value) {
  attribute.set_type(AttributeProto::GRAPH);
  *attribute.mutable_g() = value;
}

::onnx::ValueInfoProto make_value_info(const std::string& name, DataType type, const std::vector<Dimension>& shape) {
  ::onnx::ValueInfoProto value_info;
  value_info.set_name(name);
  auto& tensor_type = *value_info.mutable_type()->mutable_tensor_type();
  tensor_type.set_elem_type(type);
  auto& shape_proto = *tensor_type.mutable_shape();  // a scalar has an empty shape; no shape means an unknown rank
  for (const Dimension& dimension : shape) {
    if (const auto* size = std::get_if<int64_t>(&dimension)) {
      shape_proto.add_dim()->set_dim_value(*size);
    } else {
      shape_proto.add_dim()->set_dim_param(std::get<std::string>(dimension));
    }
  }
  return value_info;
}

}  // namespace

Value Graph::make_unique_name() const {
  return proto_.name() + '.' + std::to_string(proto_.node_size() + proto_.initializer_size());
}

Value Graph::add_input(const std::string& name, DataType type, const std::vector<Dimension>& shape) {
  *proto_.add_input() = make_value_info(name, type, shape);
  return name;
}

void Graph::add_output(const std::string& name, const Value& value, DataType type,
                       const std::vector<Dimension>& shape) {
  add_node("Identity", {value}, name, {});
  *proto_.add_output() = make_value_info(name, type, shape);
}

Value Graph::make_constant(const at::Tensor& x) {
  static const std::map<at::ScalarType, DataType> onnx_types = {
      {at::kFloat, kFloat}, {at::kDouble, kDouble}, {at::kLong, kInt64}};
  const at::Tensor contiguous = x.contiguous();
  Value name = make_unique_name();
  ::onnx::TensorProto& tensor = *proto_.add_initializer();
  tensor.set_name(name);
  tensor.set_data_type(onnx_types.at(x.scalar_type()));
  tensor.mutable_dims()->Assign(x.sizes().begin(), x.sizes().end());
  tensor.set_raw_data(std::string(static_cast<const char*>(contiguous.const_data_ptr()), contiguous.nbytes()));
  return name;
}

Value Graph::make_float(double number, at::ScalarType type) { return make_constant(at::scalar_tensor(number, type)); }
Value Graph::make_int(int64_t number) { return make_constant(at::scalar_tensor(number, at::kLong)); }
Value Graph::make_ints(at::IntArrayRef numbers) { return make_constant(at::tensor(numbers, at::kLong)); }

Value Graph::operator()(const std::string& op_type, const Values& inputs, const Attributes& attributes) {
  Value output = make_unique_name();
  add_node(op_type, inputs, output, attributes);
  return output;
}

void Graph::add_node(const std::string& op_type, const Values& inputs, const Value& output,
                     const Attributes& attributes) {
  ::onnx::NodeProto& node = *proto_.add_node();
  node.set_op_type(op_type);
  node.mutable_input()->Assign(inputs.begin(), inputs.end());
  node.add_output(output);
  if (op_type == "TopK") node.add_output(output + ".indices");  // TopK requires its second output
  for (const auto& [name, value] : attributes) {
    AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(name);
    std::visit([&](const auto& alternative) { set_attribute_value(attribute, alternative); }, value);
  }
}

::onnx::GraphProto Graph::to_proto() const {
  std::set<Value> live_values;
  for (const auto& output : proto_.output()) live_values.insert(output.name());
  for (const auto& node : std::views::reverse(proto_.node())) {
    if (live_values.contains(node.output(0))) live_values.insert_range(node.input());
  }
  ::onnx::GraphProto graph;
  graph.set_name(proto_.name());
  *graph.mutable_input() = proto_.input();
  *graph.mutable_output() = proto_.output();
  for (const auto& node : proto_.node()) {
    if (live_values.contains(node.output(0))) *graph.add_node() = node;
  }
  for (const auto& tensor : proto_.initializer()) {
    if (live_values.contains(tensor.name())) *graph.add_initializer() = tensor;
  }
  return graph;
}

std::string serialize_model(const Graph& graph, const std::map<std::string, std::string>& metadata) {
  constexpr int64_t kOpsetVersion = 18;
  ::onnx::ModelProto model;
  model.set_ir_version(::onnx::IR_VERSION_2021_7_30);  // version 8, which corresponds to opset 18
  model.set_producer_name("sed_dist");
  model.set_producer_version(kVersion);
  *model.mutable_graph() = graph.to_proto();
  ::onnx::OperatorSetIdProto& opset = *model.add_opset_import();
  opset.set_domain("");
  opset.set_version(kOpsetVersion);
  for (const auto& [key, value] : metadata) {
    ::onnx::StringStringEntryProto& entry = *model.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  if (const size_t byte_count = model.ByteSizeLong(); byte_count > INT32_MAX)
    throw InputError("the ONNX model has {} bytes; the limit is 2 GiB. Export one ensemble member", byte_count);
  return model.SerializeAsString();
}

}  // namespace sed::onnx
