#include <iostream>

#include "commands/commands.h"
#include "commands/options.h"
#include "inference/detect_files.h"

namespace sed {

void add_detect_command(CLI::App& app, Communicator& world) {
  CLI::App& command = *app.add_subcommand("detect", "Detect sound events in recordings");
  const auto request = std::make_shared<DetectOptions>();
  command.add_option("--model", request->model_path, "A model file or a run directory")->type_name("FILE")->required();
  command.add_option("audio", request->audio_paths, "Audio files, directories, or - for raw samples on standard input")
      ->type_name("PATH")
      ->check(validate_not_empty)
      ->required();
  static const std::map<std::string, EventFormat> formats = {{"dcase", EventFormat::kDcase},
                                                             {"audacity", EventFormat::kAudacity},
                                                             {"raven", EventFormat::kRaven},
                                                             {"json", EventFormat::kJson}};
  command
      .add_option_function<std::string>(
          "--format", [request](const std::string& name) { request->format = formats.at(name); }, "Default: dcase")
      ->check(CLI::IsMember(formats));
  command
      .add_option("--out", request->events_directory,
                  "Write a file of events for each recording here, instead of printing them")
      ->type_name("DIR")
      ->check(validate_not_empty);
  command
      .add_option("--scores", request->scores_directory, "Also write a table of frame scores for each recording here")
      ->type_name("DIR")
      ->check(validate_not_empty);
  command
      .add_option(
          "--threshold", request->threshold,
          "Detection threshold for all classes. Lower values detect more events. Default: the model's thresholds")
      ->check(CLI::Range(0.0, 1.0));
  command.add_option("--channel", request->channel, "Use only this channel, numbered from 1. Default: a mix of all")
      ->check(CLI::Range(1, 1024));
  auto* rate_option =
      command.add_option("--rate", request->raw_format.sample_rate, "Sample rate of the raw input, in Hz")
          ->check(CLI::Range(1000, 1'000'000));
  command.add_option("--channels", request->raw_format.channel_count, "Channel count of the raw input. Default: 1")
      ->check(CLI::Range(1, 64))
      ->needs(rate_option);
  command
      .add_option("--encoding", request->raw_format.encoding,
                  "Sample format of the raw input, little-endian. Default: s16")
      ->check(CLI::IsMember({"s16", "s24", "s32", "f32"}))
      ->needs(rate_option);
  const auto settings = std::make_shared<Settings>();
  add_compute_options(command, settings->run, settings->precision);
  command.callback([&world, request, settings] {
    detect_files(make_single_process_context(world, "detect", settings->run, settings->precision), *request, std::cout);
  });
}

}  // namespace sed
