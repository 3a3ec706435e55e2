#include "inference/detect_files.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "annotations/recording_names.h"
#include "audio/audio_files.h"
#include "inference/detector.h"
#include "models/model_file.h"
#include "serialization/run_directory.h"
#include "telemetry/log.h"

namespace sed {
namespace {

struct AudioInput {
  fs::path path;  // empty for standard input
  std::string name;
  fs::path events_path, scores_path;  // empty unless requested
};

std::vector<AudioInput> list_inputs(const std::vector<std::string>& arguments) {
  std::vector<AudioInput> inputs;
  for (const fs::path argument : arguments) {
    if (argument == "-") {
      inputs.push_back({{}, "stdin"});
    } else if (!directory_exists(argument)) {
      inputs.push_back({argument, argument.filename()});
    } else {
      const std::vector<std::string> names = list_audio_files(argument);
      if (names.empty()) throw InputError("there is no audio file in {}", argument.string());
      for (const std::string& name : names) inputs.push_back({argument / name, name});
    }
  }
  std::set<fs::path> seen_paths;
  std::erase_if(inputs, [&](const AudioInput& input) {
    return !seen_paths.insert((fs::current_path() / input.path).lexically_normal()).second;
  });
  return inputs;
}

/// Returns a predicate that accepts a file that starts with this model's score table header and a frame at time 0.
ReplacePredicate make_score_table_predicate(const std::vector<std::string>& classes) {
  return [expected_prefix = format_frame_scores_header(classes) + "0\t"](const fs::path& path) {
    return read_file_prefix(path, expected_prefix.size()) == expected_prefix;
  };
}

/// Sets each input's output paths. Throws InputError if two outputs would have the same path.
void assign_output_paths(std::vector<AudioInput>& inputs, const DetectOptions& options) {
  std::map<fs::path, std::string> input_by_output;
  const auto make_output_path = [&](const AudioInput& input, const fs::path& directory, std::string_view suffix) {
    if (directory.empty()) return fs::path();
    fs::path file = directory / format_string("{}{}", strip_audio_extension(input.name), suffix);
    if (const auto [entry, is_new] = input_by_output.emplace(fs::weakly_canonical(fs::absolute(file)), input.path);
        !is_new) {
      throw InputError("{} would be written twice, for {} and for {}. Use separate directories", file.string(),
                       entry->second, input.path.string());
    }
    return file;
  };
  for (AudioInput& input : inputs) {
    input.events_path = make_output_path(input, options.events_directory, get_file_suffix(options.format));
    input.scores_path = make_output_path(input, options.scores_directory, ".tsv");
  }
}

/// Throws if an output would overwrite any file other than an earlier score table, and removes the temporary files of
/// interrupted writes.
void prepare_output_files(const std::vector<AudioInput>& inputs, const ModelSpec& spec) {
  std::set<fs::path> directories;
  const auto prepare_file = [&](const fs::path& file, const ReplacePredicate& is_replaceable) {
    if (file.empty()) return;
    validate_output_path(file, is_replaceable);
    if (directories.insert(file.parent_path()).second) remove_stale_temporary_files(file.parent_path());
  };
  const ReplacePredicate is_score_table = make_score_table_predicate(spec.classes);
  for (const AudioInput& input : inputs) {
    prepare_file(input.events_path, nullptr);
    prepare_file(input.scores_path, is_score_table);
  }
}

/// A recording's name omits its directory, as in label tables. Replaces names that collide with the full paths.
void disambiguate_names(std::vector<AudioInput>& inputs) {
  std::map<std::string, int> name_counts;
  for (const AudioInput& input : inputs) ++name_counts[input.name];
  for (AudioInput& input : inputs) {
    if (name_counts[input.name] > 1 && !input.path.empty()) input.name = input.path;
  }
}

/// Writes the events of all recordings to `stream` as one document.
struct EventPrinter {
  EventWriter writer;
  std::ostream& stream;

  void print_text(const std::string& text) const {
    if (!(stream << text << std::flush))
      throw Error(ExitStatus::kFailure, "cannot write the events to standard output");
  }
};

/// Writes one recording's events and scores. A file's events are buffered until it has been read completely, so that a
/// read error leaves no partial output. Events from standard input are printed as soon as they are final.
class RecordingWriter {
 public:
  RecordingWriter(const AudioInput& input, EventPrinter& printer) : input_(input), printer_(printer) {}

  void write_results(const DecodedChunk& decoded, bool is_last) {
    if (!input_.scores_path.empty()) write_scores(decoded.scores, is_last);
    events_.append_range(decoded.events);
    const bool is_printed = input_.events_path.empty();
    if (!is_last && !(is_printed && input_.path.empty())) return;
    std::ranges::sort(events_);
    if (is_printed) {
      printer_.print_text(printer_.writer.format_rows(input_.name, std::exchange(events_, {})));
    } else {
      EventWriter writer = printer_.writer;
      write_output(input_.events_path,
                   writer.format_header() + writer.format_rows(input_.name, events_) + writer.format_footer());
    }
  }

 private:
  void write_scores(const FrameScores& scores, bool is_last) {
    if (!scores_) {
      scores_ = std::make_unique<AtomicFile>(input_.scores_path);
      scores_->append(format_frame_scores_header(scores.classes));
    }
    scores_->append(format_frame_scores_rows(scores));
    if (is_last) scores_->commit_output(make_score_table_predicate(scores.classes));
  }

  const AudioInput& input_;
  EventPrinter& printer_;
  Events events_;
  std::unique_ptr<AtomicFile> scores_;
};

/// Opens a file and decodes its first clips on a background thread. Standard input is opened lazily, by `get()`.
std::future<ClipReader> start_reader(const AudioInput& input, const DetectOptions& options,
                                     const FeatureSettings& features) {
  const AudioReadOptions read_options{.channel = options.channel};
  if (input.path.empty())
    return std::async(std::launch::deferred,
                      [&, read_options] { return ClipReader(options.raw_format, features, read_options); });
  return std::async(std::launch::async, [&, read_options] {
    constexpr int64_t kPrefetchedClipCount = 4;
    ClipReader reader(input.path, features, read_options);
    reader.prefetch(kPrefetchedClipCount * features.get_clip_sample_count());
    return reader;
  });
}

std::string describe_input(const AudioInput& input) {
  return input.path.empty() ? "standard input" : input.path.string();
}

void log_reader_warnings(const AudioInput& input, const ClipReader& reader, const FeatureSettings& features) {
  if (!reader.get_warning().empty()) log::warn("{}: {}", describe_input(input), reader.get_warning());
  if (reader.get_min_source_rate() >= features.sample_rate) return;
  log::warn("{} is sampled at {} Hz and the model at {} Hz, so events above {} Hz cannot be detected",
            describe_input(input), reader.get_min_source_rate(), features.sample_rate,
            reader.get_min_source_rate() / 2);
}

std::vector<AudioInput> resolve_inputs(const DetectOptions& options) {
  if (std::isnan(options.threshold.value_or(0))) throw InputError("--threshold must be a number, got NaN");
  std::vector<AudioInput> inputs = list_inputs(options.audio_paths);
  const bool reads_stdin = std::ranges::contains(options.audio_paths, "-");
  if (reads_stdin && options.raw_format.sample_rate == 0)
    throw InputError("--rate is required to read raw samples from standard input");
  if (!reads_stdin && options.raw_format.sample_rate != 0)
    throw InputError("--rate applies only to raw samples on standard input. Pass - as the audio argument");
  const bool is_per_recording_format =
      options.format == EventFormat::kAudacity || options.format == EventFormat::kRaven;
  if (is_per_recording_format && inputs.size() > 1 && options.events_directory.empty()) {
    throw InputError(
        "this --format requires one file for each recording, and there are {} recordings. Specify an output directory "
        "with --out",
        inputs.size());
  }
  assign_output_paths(inputs, options);
  disambiguate_names(inputs);
  return inputs;
}

}  // namespace

void detect_files(const ExecutionContext& context, const DetectOptions& options, std::ostream& stream) {
  const ExecutionGuard execution_guard(context);
  const std::vector<AudioInput> inputs = resolve_inputs(options);
  const std::vector<Network> members = load_model(resolve_model_path(options.model_path), context);
  prepare_output_files(inputs, members.front().spec());
  const auto reader_count = static_cast<size_t>(at::get_num_threads());
  Detector detector(members, Detector::partition_threads(members.front(), at::get_num_threads()), options.threshold);
  const FeatureSettings& features = detector.spec().features;
  EventPrinter printer{EventWriter(options.format, features.sample_rate / 2), stream};
  if (options.events_directory.empty()) printer.print_text(printer.writer.format_header());
  int unreadable_count = 0;
  std::deque<std::future<ClipReader>> readers;  // for the current input and the prefetched ones
  for (size_t index = 0; index < inputs.size(); ++index, readers.pop_front()) {
    while (readers.size() < std::min(reader_count, inputs.size() - index))
      readers.push_back(start_reader(inputs[index + readers.size()], options, features));
    const AudioInput& input = inputs[index];
    try {
      ClipReader reader = readers.front().get();
      const auto recording_writer = std::make_shared<RecordingWriter>(input, printer);
      detector.add_recording(
          reader,
          [recording_writer](const DecodedChunk& decoded, bool is_last) {
            recording_writer->write_results(decoded, is_last);
          },
          input.path.empty());
      log_reader_warnings(input, reader, features);
    } catch (const UnreadableAudioError& error) {
      log::warn("skipped {}: {}", describe_input(input), error.what());
      ++unreadable_count;
    }
  }
  detector.flush();
  if (options.events_directory.empty()) printer.print_text(printer.writer.format_footer());
  if (unreadable_count > 0) throw InputError("{} of {} recordings could not be read", unreadable_count, inputs.size());
}

}  // namespace sed
