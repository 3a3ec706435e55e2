#pragma once

#include <ATen/core/function_schema.h>

#include <functional>

#include "export/onnx_graph.h"

namespace sed::onnx {

/// A traced call of an ATen operator.
struct OperatorCall {
  const c10::FunctionSchema& schema;
  const std::vector<c10::IValue>& arguments;
  at::Tensor result;  // the operator's first output

  /// Returns the graph value for a tensor or scalar argument.
  std::function<Value(const c10::IValue&)> get_graph_value;
};

/// Adds the ONNX nodes that are equivalent to `call`, and returns their output.
Value convert_operator(Graph& graph, const OperatorCall& call);

}  // namespace sed::onnx
