#include "export/export_file.h"

#include "export/detector_graph.h"
#include "models/model_file.h"
#include "serialization/run_directory.h"

namespace sed {

fs::path export_onnx(const ExecutionContext& context, const ExportOptions& options) {
  const ExecutionGuard execution_guard(context);
  const fs::path model_path = resolve_model_path(options.model_path);
  fs::path output_path =
      options.output_path.empty() ? fs::path(model_path).replace_extension(".onnx") : options.output_path;
  if (output_path.extension() != ".onnx")
    throw InputError("--out is {}, but must name a file that ends in .onnx", output_path.string());
  const std::string bytes = onnx::export_model(load_model(model_path, context));
  remove_stale_temporary_files(fs::absolute(output_path).parent_path());
  write_output(output_path, bytes,
               [&](const fs::path& existing) { return read_file_prefix(existing, bytes.size() + 1) == bytes; });
  return output_path;
}

}  // namespace sed
