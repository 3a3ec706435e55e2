#pragma once

#include <ATen/core/Tensor.h>
#include <onnx.pb.h>

#include <map>
#include <string>
#include <variant>
#include <vector>

// Builds an ONNX model in opset 18, from the classes that protoc generates from onnx.proto.
namespace sed::onnx {

/// The name of a tensor in a graph.
using Value = std::string;
using Values = std::vector<Value>;
using Ints = std::vector<int64_t>;

using DataType = ::onnx::TensorProto::DataType;
constexpr DataType kHalf = ::onnx::TensorProto::FLOAT16;
constexpr DataType kFloat = ::onnx::TensorProto::FLOAT;
constexpr DataType kDouble = ::onnx::TensorProto::DOUBLE;
constexpr DataType kInt64 = ::onnx::TensorProto::INT64;

/// A static size, or the name of a dynamic dimension.
using Dimension = std::variant<int64_t, std::string>;

using Subgraph = ::onnx::GraphProto;
using Attributes = std::map<std::string, std::variant<int64_t, Ints, std::string, Subgraph>>;

class Graph {
 public:
  /// `name` prefixes every value's name, so it must differ between a graph and its subgraphs.
  explicit Graph(const std::string& name) { proto_.set_name(name); }

  Value add_input(const std::string& name, DataType type, const std::vector<Dimension>& shape);
  void add_output(const std::string& name, const Value& value, DataType type, const std::vector<Dimension>& shape);

  /// `x` must be float32, float64 or int64.
  Value make_constant(const at::Tensor& x);
  Value make_float(double number, at::ScalarType type = at::kFloat);
  Value make_int(int64_t number);
  Value make_ints(at::IntArrayRef numbers);

  /// Adds a node of type `op_type`, and returns its first output.
  Value operator()(const std::string& op_type, const Values& inputs, const Attributes& attributes = {});

  Value cast(const Value& x, DataType type) { return (*this)("Cast", {x}, {{"to", int64_t{type}}}); }
  Value make_arange(const Value& end) { return (*this)("Range", {make_int(0), end, make_int(1)}); }

  /// Returns the graph without the nodes and constants that no output depends on.
  [[nodiscard]] ::onnx::GraphProto to_proto() const;

 private:
  [[nodiscard]] Value make_unique_name() const;
  void add_node(const std::string& op_type, const Values& inputs, const Value& output, const Attributes& attributes);

  ::onnx::GraphProto proto_;
};

/// Returns the serialised ModelProto, which is the content of an .onnx file.
std::string serialize_model(const Graph& graph, const std::map<std::string, std::string>& metadata);

}  // namespace sed::onnx
