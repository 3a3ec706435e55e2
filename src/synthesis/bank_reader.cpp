#include "synthesis/bank_reader.h"

#include <ATen/Parallel.h>

#include <atomic>
#include <ranges>
#include <regex>
#include <set>

#include "annotations/labels.h"
#include "annotations/recording_names.h"
#include "audio/audio_files.h"
#include "audio/clip_reader.h"
#include "base/hash.h"
#include "base/parallel.h"
#include "base/spreadsheet.h"
#include "base/text.h"
#include "telemetry/log.h"

namespace sed {
namespace {

constexpr double kMaxTotalSampleCount = 2e9;

struct BankFile {
  fs::path path;
  std::string name;   // relative to the class directory or the background directory
  std::string label;  // empty for a background
  std::vector<Samples> segments;
  std::string skip_reason;  // empty if the file is used
  bool is_validation = false;
};

std::vector<std::string> list_required_audio(const fs::path& directory) {
  std::vector<std::string> names = list_audio_files(directory);
  if (names.empty()) throw InputError("there are no audio files in {}", directory.string());
  return names;
}

std::vector<BankFile> list_bank_files(const BankDirectories& directories) {
  std::vector<BankFile> files;
  ClassVocabulary vocabulary;
  std::set<fs::path> foreground_paths;
  for (const std::string& name : list_required_audio(directories.foreground)) {
    const fs::path path = directories.foreground / name;
    const size_t slash_index = name.find('/');
    if (slash_index == std::string::npos) {
      throw InputError(
          "{} has no class. Move each foreground file into a subdirectory of {} that is named after its class",
          path.string(), directories.foreground.string());
    }
    const std::string class_name = name.substr(0, slash_index);
    std::string class_directory = directories.foreground / class_name;
    if (!is_utf8(class_name) || trim(class_name).empty())
      throw InputError("the name of {} is blank or not UTF-8, so it is not a valid class name. Rename the directory",
                       class_directory);
    files.push_back({path, name.substr(slash_index + 1),
                     vocabulary.register_label(trim(class_name), [&] { return class_directory; })});
    foreground_paths.insert(fs::weakly_canonical(path));
  }
  for (const fs::path& directory : list_directory(directories.foreground)) {
    if (directory_exists(directory) && !directory.filename().native().starts_with('.') &&
        list_audio_files(directory).empty())
      log::warn("{} contains no audio files, so it is not used as a class",
                replace_control_characters(directory.string()));
  }
  for (const std::string& name : list_required_audio(directories.background)) {
    files.push_back({directories.background / name, name});
    if (foreground_paths.contains(fs::weakly_canonical(files.back().path))) {
      throw InputError(
          "{} is both a foreground and a background file. Pass --foreground and --background directories that do not "
          "contain each other",
          files.back().path.string());
    }
  }
  return files;
}

void load_bank_file(BankFile& file, int64_t sample_rate, std::atomic<double>& total_sample_count) {
  const auto rate = static_cast<double>(sample_rate);
  const auto check_sample_limit = [&](double sample_count) {
    if (sample_count <= kMaxTotalSampleCount) return;
    throw InputError(
        "the total duration of the recordings exceeds the limit of {} at this --rate. Use fewer or shorter recordings",
        format_duration(kMaxTotalSampleCount / rate));
  };
  try {
    ClipReader reader(file.path, {.sample_rate = sample_rate, .window_samples = 0});
    Samples samples;
    for (Samples buffer(sample_rate); reader.read_clip(buffer);) {
      check_sample_limit(total_sample_count += rate);
      samples.append_range(buffer);
    }
    if (!reader.get_warning().empty()) log::warn("{}: {}", file.path.string(), reader.get_warning());
    samples.resize(std::llround(reader.get_duration_seconds() * rate));
    const double silence_depth_db = file.label.empty() ? 90 : 40;  // a background keeps its quiet passages
    file.segments = split_on_silence(samples, sample_rate, silence_depth_db);
    if (file.segments.empty()) file.skip_reason = format_string("silent below {} Hz, or under 20 ms", sample_rate / 2);
  } catch (const UnreadableAudioError& error) {
    file.skip_reason = error.what();
  }
}

/// Sets `skip_reason` on each file whose samples equal an earlier file's. Returns a digest of the files that remain.
uint64_t skip_duplicates(std::vector<BankFile>& files) {
  std::map<uint64_t, const BankFile*> first_file_by_hash;
  uint64_t digest = 0;
  for (BankFile& file : files) {
    if (!file.skip_reason.empty()) continue;
    uint64_t hash = 0;
    for (const Samples& segment : file.segments) hash = hash_bytes(as_byte_view(std::span(segment)), hash);
    const auto [first, is_new] = first_file_by_hash.try_emplace(hash, &file);
    if (is_new) {
      digest = hash_bytes(file.label + '/' + file.name + to_hex(hash), digest);
    } else {
      file.skip_reason = "a copy of " + first->second->path.string();
    }
  }
  return digest;
}

using FilesBySource = std::map<std::string, std::vector<BankFile*>>;

/// Groups files by origin, so that no recording or speaker is in both splits: "farm-A" and "farm-B" are excerpts of one
/// recording, and "ann_1" to "ann_9" are one speaker's. A prefix shared by more than a third of `files` is treated as
/// plain numbering, unless the suffix is a single letter.
FilesBySource group_by_source(const std::vector<BankFile*>& files) {
  const auto get_source_name = [](const BankFile* file) {
    static const std::regex take_number_pattern("([-_ ][A-Z])[-_ ][0-9]+$");  // as in ESC-50's 1-100033-A-0
    return std::regex_replace(normalize_nfc(strip_audio_extension(file->name)), take_number_pattern, "$1");
  };
  const auto get_prefix = [](const std::string& name) { return name.substr(0, name.find_last_of("-_ /")); };
  std::map<std::string, size_t> prefix_counts;
  for (const BankFile* file : files) ++prefix_counts[get_prefix(get_source_name(file))];
  FilesBySource sources;
  for (BankFile* file : files) {  // NOLINT(*-const-correctness): the caller modifies the files
    const std::string name = get_source_name(file);
    const std::string prefix = get_prefix(name);
    const bool has_letter_suffix =
        name.size() == prefix.size() + 2 && std::isalpha(static_cast<uint8_t>(name.back())) != 0;
    sources[has_letter_suffix || 3 * prefix_counts[prefix] <= files.size() ? prefix : name].push_back(file);
  }
  return sources;
}

/// Assigns `validation_fraction` of the sources of one class's `files` to validation. A source that is already in
/// `is_validation_by_source` keeps its split if possible. Returns false if there is only one source, which is assigned
/// to training.
bool assign_validation_sources(const std::vector<BankFile*>& files, double validation_fraction, RngKey key,
                               std::map<std::string, bool>& is_validation_by_source) {
  const FilesBySource sources = group_by_source(files);
  const int64_t source_count = std::ssize(sources);
  const int64_t validation_count = std::min(
      std::max<int64_t>(std::llround(validation_fraction * static_cast<double>(source_count)), 1), source_count - 1);
  std::vector<std::pair<double, std::string>> order;
  for (const std::string& name : std::views::keys(sources)) {
    double sort_key = (key / name).uniform();
    if (const auto previous = is_validation_by_source.find(name); previous != is_validation_by_source.end())
      sort_key += previous->second ? -1 : 1;
    order.emplace_back(sort_key, name);
  }
  std::ranges::sort(order);
  for (int64_t index = 0; index < source_count; ++index) {
    const std::string& name = order[index].second;
    is_validation_by_source[name] = index < validation_count;
    for (BankFile* file : sources.at(name)) file->is_validation = index < validation_count;
  }
  return validation_count > 0;
}

void split_bank_files(std::vector<BankFile>& files, double validation_fraction, RngKey key) {
  std::map<std::string, std::vector<BankFile*>> usable_by_label;
  for (BankFile& file : files) {
    if (file.skip_reason.empty()) usable_by_label[file.label].push_back(&file);
  }
  for (const BankFile& file : files) {
    if (usable_by_label.contains(file.label)) continue;
    throw InputError("none of the {} can be used. {} is {}",
                     file.label.empty() ? "backgrounds" : format_string("sounds of '{}'", file.label),
                     file.path.string(), file.skip_reason);
  }
  if (validation_fraction == 0) return;
  std::vector<std::string> training_only_labels;
  std::map<std::string, bool> is_validation_by_source;
  for (const auto& [label, class_files] : usable_by_label) {
    if (!assign_validation_sources(class_files, validation_fraction, key, is_validation_by_source))
      training_only_labels.push_back(label);
  }
  if (training_only_labels.empty()) return;
  if (training_only_labels.front().empty() || training_only_labels.size() + 1 == usable_by_label.size()) {
    throw InputError("there is only one {}, so none can be held out for validation. Add more, or pass --validation 0",
                     training_only_labels.front().empty() ? "background" : "recording of each class");
  }
  log::warn("the validation set omits the classes that have only one recording: {}",
            replace_control_characters(join_truncated(training_only_labels)));
}

}  // namespace

LoadedBanks load_banks(const BankDirectories& directories, int64_t sample_rate, double validation_fraction,
                       RngKey key) {
  std::vector<BankFile> files = list_bank_files(directories);
  std::atomic<double> total_sample_count = 0;
  parallel_for_each_index(files.size(), at::get_num_threads(),
                          [&](size_t i) { load_bank_file(files[i], sample_rate, total_sample_count); });
  LoadedBanks loaded{.sources_table = "path\tevent_label\tuse\n", .digest = skip_duplicates(files)};
  split_bank_files(files, validation_fraction, key);

  std::vector<std::string> skipped;
  for (BankFile& file : files) {
    const char* split_name = file.is_validation ? "validation" : "training";
    loaded.sources_table += format_string(
        "{}\t{}\t{}\n", format_spreadsheet_cell(file.path.string(), "./"), format_spreadsheet_cell(file.label),
        file.skip_reason.empty() ? split_name : escape_tsv_cell("skipped: " + file.skip_reason));
    if (file.skip_reason.empty()) {
      SoundBank& bank = file.is_validation ? loaded.banks.validation : loaded.banks.training;
      std::ranges::move(file.segments,
                        std::back_inserter(file.label.empty() ? bank.backgrounds : bank.foregrounds[file.label]));
    } else {
      skipped.push_back(format_string("{} ({})", file.path.string(), file.skip_reason));
    }
  }
  if (!skipped.empty())
    log::warn("skipped {} file(s): {}", skipped.size(), replace_control_characters(join_truncated(skipped)));
  return loaded;
}

}  // namespace sed
