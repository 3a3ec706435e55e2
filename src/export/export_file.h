#pragma once

#include "base/files.h"
#include "runtime/execution_context.h"

namespace sed {

struct ExportOptions {
  fs::path model_path;   // a model file or a run directory
  fs::path output_path;  // if empty, the model's path with the extension .onnx
};

/// Exports a model as one ONNX file, and returns the file's path. `context` must select fp64.
fs::path export_onnx(const ExecutionContext& context, const ExportOptions& options);

}  // namespace sed
