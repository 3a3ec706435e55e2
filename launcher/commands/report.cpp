#include "commands/commands.h"
#include "experiment/run_reports.h"

namespace sed {

void extend_report_command(CLI::App& command, Communicator& world, const std::shared_ptr<PipelineRequest>& request) {
  const auto run_directories = std::make_shared<std::vector<std::string>>();
  command
      .add_option("runs", *run_directories,
                  "Run directories to report on in their current state. --out is then the output HTML file. Default: "
                  "./report.html")
      ->type_name("RUN")
      ->check(validate_not_empty)
      ->excludes("--config", "--data", "--init", "--set");
  command.callback([&world, request, run_directories] {
    if (run_directories->empty() && request->output_directory.ends_with(".html")) {
      throw CollectiveError(
          ExitStatus::kInvalidInput,
          "--out is an HTML file, but there is no run to report on. Pass the run directories as arguments");
    }
    if (run_directories->empty()) {
      run_pipeline_command(world, *request, "report");
      return;
    }
    fs::path report_path;
    world.run_on_root([&] { report_path = write_comparison_report(*run_directories, request->output_directory); });
    print_result(world, format_string("The report is {}.\n", report_path.string()));
  });
}

}  // namespace sed
