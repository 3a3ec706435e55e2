#include "base/spreadsheet.h"
#include "commands/commands.h"
#include "experiment/run_reports.h"
#include "report/explanation.h"

namespace sed {
namespace {

std::string format_explanation_table(const std::vector<ExplanationResult>& results) {
  std::string table = "filename\tmodel\tevent_label\tpeak_score\tmass_inside\ttime_inside\n";
  for (const auto& [filename, model_name, label, peak_score, overlap] : results) {
    table += format_string("{}\t{}\t{}\t{:.3f}\t", format_spreadsheet_cell(filename, "./"),
                           format_spreadsheet_cell(model_name, "./"), format_spreadsheet_cell(label), peak_score);
    table += overlap ? format_string("{:.3f}\t{:.3f}\n", overlap->mass_fraction, overlap->time_fraction) : "\t\n";
  }
  return table;
}

}  // namespace

void add_explain_command(CLI::App& app, Communicator& world) {
  CLI::App& command =
      *app.add_subcommand("explain", "Plot the time-frequency regions that contribute to a class's score (Grad-CAM)");
  const auto request = std::make_shared<ExplainRequest>();
  command.add_option("--model", request->model_paths, "A model file or a run directory. Repeat it to compare models")
      ->type_name("FILE")
      ->allow_extra_args(false)
      ->required();
  command.add_option("audio", request->audio_paths, "Audio files")
      ->type_name("FILE")
      ->check(validate_not_empty)
      ->required();
  command
      .add_option("--class", request->label,
                  "The class to explain. Default: that of the first reference event, or else the highest-scoring class")
      ->type_name("NAME");
  command
      .add_option("--labels", request->reference_path, "The reference events: a table, or an Audacity or Raven file")
      ->type_name("FILE")
      ->check(validate_not_empty);
  command
      .add_option("--at", request->time_seconds,
                  "In a long recording, show the clip that contains this time, in seconds")
      ->check(CLI::Range(0.0, 1e8));
  command
      .add_option(
          "--block", request->block_index,
          "Zero-based index of the convolutional block to map. Default: the last, whose output has no frequency axis")
      ->check(CLI::Range(0, 100));
  command.add_option("--out", request->output_path, "The output HTML file")
      ->type_name("FILE")
      ->capture_default_str()
      ->check(validate_not_empty);
  command.callback([&world, request] {
    const ExecutionContext context = make_single_process_context(world, "explain");
    validate_report_path(request->output_path);
    print_result(format_explanation_table(write_explanation(context, *request)));
  });
}

}  // namespace sed
