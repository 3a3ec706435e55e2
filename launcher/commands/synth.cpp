#include "base/text.h"
#include "commands/commands.h"
#include "synthesis/synthesize.h"

namespace sed {
namespace {

std::string format_synth_result(const SynthResult& result, const fs::path& output_directory) {
  const auto format_row = [](const std::string& name, const SourceCounts& counts) {
    return format_string("{:<32}{:>10}{:>12}\n", truncate_text(replace_control_characters(name), 30), counts.training,
                         counts.validation);
  };
  std::string table = format_string("{:<32}{:>10}{:>12}\n", "Sounds", "training", "validation");
  for (const auto& [label, counts] : result.foregrounds) table += format_row(label, counts);
  table += format_row("(backgrounds)", result.backgrounds);
  return format_string("{}\nThe corpus {} in {}. To train on it, pass that directory as --data.\n", table,
                       result.was_complete ? "was already" : "is", output_directory.string());
}

}  // namespace

void add_synth_command(CLI::App& app, Communicator& world) {
  CLI::App& command = *app.add_subcommand("synth", "Mix a labelled corpus from isolated sounds and backgrounds");
  const auto request = std::make_shared<SynthRequest>();
  const auto add_directory_option = [&](const char* name, fs::path& directory, const char* help) {
    command.add_option(name, directory, help)->type_name("DIR")->check(validate_not_empty)->required();
  };
  add_directory_option("--foreground", request->directories.foreground,
                       "Isolated sounds, in a subdirectory for each class");
  add_directory_option("--background", request->directories.background, "Recordings that contain none of the classes");
  add_directory_option("--out", request->output_directory, "A new directory for the corpus, in DESED's layout");

  const auto add_number_option = [&](const char* name, auto& value, auto min_value, auto max_value, const char* help) {
    command.add_option(name, value, help)->capture_default_str()->check(CLI::Range(min_value, max_value));
  };
  constexpr int kMaxClipCount = 1'000'000;
  add_number_option("--strong", request->counts.strong, 0, kMaxClipCount, "Training clips with timestamps");
  add_number_option("--weak", request->counts.weak, 0, kMaxClipCount, "Training clips with tags only");
  add_number_option("--unlabelled", request->counts.unlabelled, 0, kMaxClipCount, "Training clips without labels");
  add_number_option("--validation", request->counts.validation, 0, kMaxClipCount,
                    "Validation clips, mixed from held-out recordings");
  add_number_option("--validation-share", request->validation_fraction, 0.01, 0.99,
                    "Fraction of each class's recordings held out for validation");
  add_number_option("--seed", request->seed, int64_t{0}, INT64_MAX, "Random seed");
  MixSettings& mix_settings = request->mix_settings;
  add_number_option("--rate", mix_settings.sample_rate, 8'000, 192'000, "Sample rate of the clips, in Hz");
  add_number_option("--seconds", mix_settings.clip_seconds, 1.0, 600.0, "Duration of a clip, in seconds");

  const auto add_range_option = [&](const char* name, auto& range, auto min_value, auto max_value, const char* help) {
    const auto store_range = [&range](const std::vector<decltype(range.first)>& bounds) {
      range = {bounds.front(), bounds.back()};
    };
    command
        .add_option_function<std::vector<decltype(range.first)>>(
            name, store_range, format_string("{}. Default: {} {}", help, range.first, range.second))
        ->type_name("MIN [MAX]")
        ->expected(1, 2)
        ->check(CLI::Range(min_value, max_value));
  };
  add_range_option("--classes", mix_settings.class_count, 0, 100, "Number of classes per clip");
  add_range_option("--gap", mix_settings.gap_seconds, 0.01, 600.0, "Seconds between the events of one class");
  add_range_option("--level", mix_settings.level_db, -60.0, 60.0,
                   "Level of an event relative to the background, in dB");
  add_range_option("--speed", mix_settings.speed, 0.25, 4.0,
                   "Playback speed factor of an event, which also scales its pitch");
  add_range_option("--reverberation", mix_settings.reverberation_seconds, 0.0, 5.0,
                   "Reverberation time (RT60), in seconds");
  command.callback([&world, request] {
    const ExecutionGuard execution_guard(make_single_process_context(world, "synth"));
    print_result(format_synth_result(synthesize_corpus(*request), request->output_directory));
  });
}

}  // namespace sed
