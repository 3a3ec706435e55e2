#include "commands/commands.h"
#include "stages/stage_table.h"

namespace sed {
namespace {

void define_commands(CLI::App& app, Communicator& world) {
  app.description("Trains sound event detectors, alone or under mpirun, and runs them.");

  app.require_subcommand(0, 1);
  configure_pipeline_command(*app.add_subcommand("run", "Run all incomplete stages of the pipeline"), world,
                             get_stages().back().name);
  for (const StageDefinition& stage : get_stages()) {
    CLI::App& command = *app.add_subcommand(stage.name, stage.help);
    const std::shared_ptr<PipelineRequest> request = configure_pipeline_command(command, world, stage.name);
    if (stage.name == "report") extend_report_command(command, world, request);
  }
  add_detect_command(app, world);
  add_explain_command(app, world);
  add_export_command(app, world);
  add_synth_command(app, world);
  add_score_command(app);
  add_bench_command(app, world);
  add_doctor_command(app, world);
  // Set after the subcommands are added, because they would otherwise inherit the footer.
  app.footer(R"(The default command is run. Each stage first runs any incomplete earlier stages,
and resumes if it was interrupted. See sed_dist COMMAND --help. Examples:

mpirun -np 2 sed_dist --config best_small --data DATA --out runs/mine
sed_dist detect --model runs/mine recordings/)");
}

std::vector<std::string> insert_default_command(std::vector<std::string> arguments) {
  const std::string first = arguments.empty() ? "-" : arguments.front();
  if (first.starts_with('-') && first != "-h" && first != "--help" && first != "--version") {
    arguments.insert(arguments.begin(), "run");
  }
  return arguments;
}

}  // namespace
}  // namespace sed

/// The entry point of every sed_dist command except `score`. main.cpp loads it with dlsym.
extern "C" [[gnu::visibility("default")]] int sed_dist_main(int argc, char** argv) {
  return sed::run_program("sed_dist", sed::insert_default_command({argv + 1, argv + argc}), sed::define_commands);
}

extern "C" [[gnu::visibility("default")]] int sed_preprocess_main(int argc, char** argv) {
  return sed::run_program("sed_preprocess", {argv + 1, argv + argc}, [](CLI::App& app, sed::Communicator& world) {
    app.description("Converts audio and labels to HDF5 shards in OUT/features, on all cores and all ranks.");
    sed::configure_pipeline_command(app, world, sed::kPreprocessStage);
  });
}
