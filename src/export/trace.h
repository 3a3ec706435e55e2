#pragma once

#include <functional>

#include "export/onnx_graph.h"

namespace sed::onnx {

/// Runs `function` on `example_input`, and adds the operators that it calls to `graph`, in float32 and for that input
/// shape. `function` must call only ATen operators, which every network does in fp64.
Value trace_function(Graph& graph, const Value& input, const at::Tensor& example_input,
                     const std::function<at::Tensor(const at::Tensor&)>& function);

}  // namespace sed::onnx
