#include "synthesis/synthesize.h"

#include <ranges>

#include "base/error.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/version.h"

namespace sed {
namespace {

constexpr std::string_view kSynthManifestName = "synth.json";

/// Returns the settings of `request`, keyed by their command-line option names.
Json serialize_request(const SynthRequest& request) {
  const auto& [strong, weak, unlabelled, validation] = request.counts;
  const MixSettings& mix_settings = request.mix_settings;
  return {{"strong", strong},
          {"weak", weak},
          {"unlabelled", unlabelled},
          {"validation", validation},
          {"validation-share", request.validation_fraction},
          {"seed", request.seed},
          {"rate", mix_settings.sample_rate},
          {"seconds", mix_settings.clip_seconds},
          {"classes", mix_settings.class_count},
          {"gap", mix_settings.gap_seconds},
          {"level", mix_settings.level_db},
          {"speed", mix_settings.speed},
          {"reverberation", mix_settings.reverberation_seconds}};
}

void validate_request(const SynthRequest& request) {
  if (request.counts.strong + request.counts.weak == 0) throw InputError("--strong and --weak cannot both be 0");
  if (request.mix_settings.class_count.second == 0) throw InputError("the maximum of --classes must be at least 1");
  const Json settings = serialize_request(request);
  for (const auto& [option, value] : settings.items()) {
    if (std::ranges::any_of(value, [](const Json& element) { return std::isnan(element.get<double>()); }))
      throw InputError("--{} must be a number", option);
    if (value.is_array() && value[0] > value[1])
      throw InputError("--{} takes the minimum first, then the maximum", option);
  }
  for (const fs::path& directory : {request.directories.foreground, request.directories.background}) {
    const fs::path relative_path = fs::weakly_canonical(fs::absolute(request.output_directory))
                                       .lexically_relative(fs::weakly_canonical(fs::absolute(directory)));
    if (*relative_path.begin() != "..")
      throw InputError(
          "--out is inside {}, so its clips would be read as source recordings. Pass a different directory",
          directory.string());
  }
}

void validate_tag_names(const SoundBank& bank) {
  for (const std::string& label : std::views::keys(bank.foregrounds)) {
    if (label.find_first_of(",;|[") == std::string::npos) continue;
    throw InputError(
        "the class '{}' cannot be a weak clip's tag, because it contains one of , ; | [. Rename its directory", label);
  }
}

/// Writes `manifest` to a new or empty `output_directory`. Throws an InputError if the directory is not empty and has
/// no matching manifest.
void prepare_output_directory(const fs::path& output_directory, const Json& manifest) {
  if (!path_exists(output_directory / kSynthManifestName)) {
    if (path_exists(output_directory) &&
        (!directory_exists(output_directory) || !list_files(output_directory, [](auto) { return true; }).empty()))
      throw InputError("{} exists and is not an empty directory. Pass a new directory as --out",
                       output_directory.string());
    write_json(output_directory / kSynthManifestName, manifest);
  }
  const Json stored_manifest = read_json_object(output_directory / kSynthManifestName, {});
  for (const auto& [key, value] : manifest.items()) {
    if (stored_manifest.contains(key) && stored_manifest[key] == value) continue;
    throw InputError("{} contains a corpus that differs in its {}. Pass a new directory as --out",
                     output_directory.string(), key);
  }
}

SynthResult count_sources(const SoundBanks& banks) {
  SynthResult result;
  for (const auto& [label, recordings] : banks.training.foregrounds) {
    const auto& validation_sounds = banks.validation.foregrounds;
    result.foregrounds[label] = {recordings.size(),
                                 validation_sounds.contains(label) ? validation_sounds.at(label).size() : 0};
  }
  result.backgrounds = {banks.training.backgrounds.size(), banks.validation.backgrounds.size()};
  return result;
}

}  // namespace

SynthResult synthesize_corpus(const SynthRequest& request) {
  validate_request(request);
  const RngKey seed(request.seed);
  const LoadedBanks loaded =
      load_banks(request.directories, request.mix_settings.sample_rate,
                 request.counts.validation > 0 ? request.validation_fraction : 0, seed / "sides");
  if (request.counts.weak > 0) validate_tag_names(loaded.banks.training);

  Json manifest = serialize_request(request);
  manifest.update({{"recordings", to_hex(loaded.digest)}, {"version", kVersion}});
  prepare_output_directory(request.output_directory, manifest);
  SynthResult result = count_sources(loaded.banks);
  result.was_complete = is_corpus_complete(request.output_directory, request.counts);
  if (!result.was_complete) {
    write_file(request.output_directory / "sources.tsv", loaded.sources_table);
    write_corpus(request.output_directory, loaded.banks, request.mix_settings, request.counts, seed / "clips");
  }
  return result;
}

}  // namespace sed
