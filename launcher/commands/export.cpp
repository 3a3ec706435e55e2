#include "commands/commands.h"
#include "export/export_file.h"

namespace sed {

void add_export_command(CLI::App& app, Communicator& world) {
  CLI::App& command = *app.add_subcommand("export", "Write a model as one ONNX file, from waveform to frame scores");
  const auto request = std::make_shared<ExportOptions>();
  command.add_option("--model", request->model_path, "A model file or a run directory")->type_name("FILE")->required();
  command
      .add_option("--out", request->output_path, "The output file. Default: the model's path with the extension .onnx")
      ->type_name("FILE")
      ->check(validate_not_empty);
  command.callback([&world, request] {
    const fs::path path =
        export_onnx(make_single_process_context(world, "export", {.device = "cpu"}, "fp64"), *request);
    print_result(format_string("The model is {}.\n", path.string()));
  });
}

}  // namespace sed
