#include "data/corpus.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "base/hash.h"
#include "features/log_mel.h"
#include "metrics/ground_truth.h"

namespace sed {
namespace {

using CorpusRecordings = std::span<const CorpusRecording>;

std::string describe_original(const CorpusRecording& original, const std::vector<AnnotatedDataset>& datasets) {
  return format_string("the {} recording {} of the set '{}'", original.role == DatasetRole::kTest ? "test" : "held-out",
                       original.recording->name, datasets[original.dataset_index].name);
}

void add_statistics(DatasetStatistics& statistics, const Recording& recording) {
  ++statistics.recording_count;
  statistics.total_seconds += recording.duration_seconds;
  statistics.merged_event_count += count_overlaps(recording.events);
  statistics.out_of_range_event_count += std::ranges::count_if(
      recording.events, [&](const Event& event) { return event.onset_seconds >= recording.duration_seconds; });
  for (const Event& event : recording.events) ++statistics.label_counts[event.label];
  for (const std::string& tag : recording.tags) ++statistics.label_counts[tag];
}

/// Calls `on_accepted` with the index of each recording of the dataset that is neither skipped nor a duplicate, and
/// returns the dataset's statistics. Throws InputError if too few recordings or events are usable.
DatasetStatistics filter_recordings(const std::vector<AnnotatedDataset>& datasets, size_t dataset_index,
                                    CorpusRecordings recordings, const DataSplit& split,
                                    const std::function<void(size_t)>& on_accepted) {
  const AnnotatedDataset& dataset = datasets[dataset_index];
  DatasetStatistics statistics{
      .name = dataset.name, .role = dataset.role, .unannotated_files = dataset.unannotated_files};
  for (size_t index = 0; index < recordings.size(); ++index) {
    const Recording& recording = *recordings[index].recording;
    if (recordings[index].dataset_index != dataset_index || dataset.sidecar_files.contains(recording.name)) continue;
    if (recording.clip_count == 0) {
      statistics.skip_reasons[recording.name] = recording.skip_reason;
    } else if (const auto original = split.duplicates.find(index); original != split.duplicates.end()) {
      statistics.duplicates[recording.name] = describe_original(recordings[original->second], datasets);
    } else {
      const char* training_split = split.held_out.contains(index) ? "held_out" : "train";
      statistics.splits.emplace_back(recording.name, dataset.role == DatasetRole::kTest ? "test" : training_split);
      add_statistics(statistics, recording);
      on_accepted(index);
    }
  }
  int64_t event_count = 0;
  for (const int64_t label_count : std::views::values(statistics.label_counts)) event_count += label_count;
  if (2 * statistics.out_of_range_event_count > event_count) {
    throw InputError(
        "{} of the {} events in {} start after their recording ends. Give times in seconds from the start of each "
        "recording",
        statistics.out_of_range_event_count, event_count, dataset.labels_path.string());
  }
  if (statistics.recording_count == 0 && statistics.skip_reasons.empty()) {
    throw InputError(
        "every recording of dataset '{}', in {}, duplicates a test or held-out recording, so none is left to train on",
        dataset.name, dataset.audio_directory.string());
  }
  const size_t recording_count = dataset.annotations.size() - dataset.sidecar_files.size();
  if (statistics.recording_count > 0 && 2 * statistics.skip_reasons.size() <= recording_count) return statistics;
  const auto& [name, reason] = *statistics.skip_reasons.begin();
  throw InputError("{} of the {} recordings of dataset '{}' in {} cannot be used. The first is {}: {}{}",
                   statistics.skip_reasons.size(), recording_count, dataset.name, dataset.audio_directory.string(),
                   name, reason,
                   dataset.unannotated_files.empty()
                       ? ""
                       : ". The labels do not list the existing file " + dataset.unannotated_files.front());
}

std::map<std::string, std::string> compute_digests(const std::vector<AnnotatedDataset>& datasets,
                                                   CorpusRecordings recordings) {
  std::vector<uint64_t> hashes(datasets.size());
  for (const CorpusRecording& entry : recordings)
    hashes[entry.dataset_index] =
        hash_annotation(*entry.recording, hashes[entry.dataset_index] ^ entry.recording->audio_hash);
  std::map<std::string, std::string> digests;
  for (size_t index = 0; index < datasets.size(); ++index) digests[datasets[index].name] = to_hex(hashes[index]);
  return digests;
}

/// Fingerprints cover the lower three quarters of the bands that contain signal, because resampling and lossy coding
/// remove the highest bands.
Fingerprinter make_fingerprinter(const std::vector<Shard>& shards, const FeatureSettings& features) {
  constexpr double kMinSignalDecibels = 10;  // of a band's mean, above the floor
  const LogMel::DecibelScale scale = LogMel(features).get_decibel_scale();
  const double floor_decibels = std::max(scale.min_decibels, scale.decibels_per_decade * std::log10(scale.floor));
  const auto has_signal = [&](int64_t band) {
    double sum = 0;
    double frame_count = 0;
    for (const Shard& shard : shards) {
      sum += shard.index().band_sums[band];
      frame_count += static_cast<double>(shard.features().size()) / static_cast<double>(features.bands);
    }
    return sum / frame_count > floor_decibels + kMinSignalDecibels;
  };
  int64_t band_count = features.bands;
  while (band_count > 0 && !has_signal(band_count - 1)) --band_count;
  return {features, band_count * 3 / 4, floor_decibels};
}

void validate_split(const DataSplit& split, size_t recording_count) {
  const auto validate_index = [&](size_t index) {
    if (index < recording_count) return;
    throw CorruptFileError(
        "run.json",
        format_string("the split refers to recording index {}, but there are {} recordings", index, recording_count));
  };
  for (const size_t index : split.held_out) validate_index(index);
  for (const auto& [duplicate_index, original_index] : split.duplicates) {
    validate_index(duplicate_index);
    validate_index(original_index);
  }
}

std::map<std::string, std::vector<double>> collect_event_durations(const Clips& training_clips) {
  std::map<std::string, std::vector<double>> durations;
  for (const Clip& clip : training_clips) {
    if (clip.index_in_recording > 0) continue;
    for (const auto& [onset, offset, label] : clip.recording->events) durations[label].push_back(offset - onset);
  }
  for (std::vector<double>& class_durations : std::views::values(durations)) std::ranges::sort(class_durations);
  return durations;
}

std::vector<std::string> collect_classes(const std::vector<DatasetStatistics>& dataset_statistics) {
  std::set<std::string> classes;
  for (const DatasetStatistics& statistics : dataset_statistics) {
    if (statistics.role != DatasetRole::kTest)
      std::ranges::copy(std::views::keys(statistics.label_counts), std::inserter(classes, classes.end()));
  }
  if (classes.empty()) throw InputError("the training clips have no labels, so there is no class to learn");
  return {classes.begin(), classes.end()};
}

Normalisation compute_normalisation(const std::vector<const Shard*>& shards, const Settings& settings) {
  const auto compute_moments = [&](int64_t first_band, int64_t band_count) {
    constexpr double kMinDeviation = 1e-3;  // avoids division by zero on a silent corpus
    double value_count = 0;
    double sum = 0;
    double square_sum = 0;
    for (const Shard* shard : shards) {
      const int64_t frame_count = std::ssize(shard->features()) / settings.features.bands;
      value_count += static_cast<double>(frame_count * band_count);
      for (int64_t band = first_band; band < first_band + band_count; ++band) {
        sum += shard->index().band_sums[band];
        square_sum += shard->index().band_square_sums[band];
      }
    }
    const double mean = sum / value_count;
    return std::pair(mean, std::sqrt(std::max(square_sum / value_count - mean * mean, kMinDeviation * kMinDeviation)));
  };
  Normalisation normalisation;
  std::tie(normalisation.mean, normalisation.deviation) = compute_moments(0, settings.features.bands);
  for (int64_t band = 0; settings.model.normalise == "band" && band < settings.features.bands; ++band) {
    std::tie(normalisation.band_means.emplace_back(), normalisation.band_deviations.emplace_back()) =
        compute_moments(band, 1);
  }
  return normalisation;
}

/// The dataset's name becomes a key of each epoch's log record, so it must not collide with the record's other keys.
const EvaluationDataset& find_selection_dataset(const std::vector<EvaluationDataset>& test_datasets,
                                                const std::string& name) {
  const auto dataset = std::ranges::find(test_datasets, name, &EvaluationDataset::name);
  if (dataset == test_datasets.end())
    throw InputError("data.selection is '{}', but must be held_out or the name of a test dataset", name);
  if (name == "epoch" || name == "step" || name == "learning_rate" || name.ends_with("loss")) {
    throw InputError("the selection dataset's name '{}' is a reserved key of the training log. Give it another 'name'",
                     name);
  }
  return *dataset;
}

}  // namespace

Corpus::Corpus(const std::vector<AnnotatedDataset>& datasets, const std::vector<PlannedShard>& shard_plan,
               const Settings& settings, const std::optional<ManifestData>& manifest_data) {
  const int64_t values_per_clip = settings.features.get_frame_count() * settings.features.bands;
  std::vector<CorpusRecording> recordings;
  std::vector<const Shard*> training_shards;
  shards.reserve(shard_plan.size());
  for (const PlannedShard& planned_shard : shard_plan) {
    const Shard& shard = shards.emplace_back(planned_shard.path);
    if (datasets[planned_shard.dataset_index].role != DatasetRole::kTest) training_shards.push_back(&shard);
    const c10::Half* features = shard.features().data();
    for (const Recording& recording : shard.index().recordings) {
      recordings.push_back(
          {&recording, features, planned_shard.dataset_index, datasets[planned_shard.dataset_index].role});
      features += recording.clip_count * values_per_clip;
    }
  }
  digests = compute_digests(datasets, recordings);

  const RngKey key = RngKey(settings.seed) / "held out";
  if (!manifest_data || manifest_data->digests != digests) {
    split = split_recordings(recordings, make_fingerprinter(shards, settings.features), settings.data.held_out, key);
  } else {
    split =
        manifest_data->split ? *manifest_data->split : compute_legacy_split(recordings, settings.data.held_out, key);
    validate_split(split, recordings.size());
  }

  for (size_t dataset_index = 0; dataset_index < datasets.size(); ++dataset_index) {
    const AnnotatedDataset& dataset = datasets[dataset_index];
    Clips& dataset_clips =
        dataset.role == DatasetRole::kTest ? test_datasets.emplace_back(dataset.name).clips : training_clips;
    dataset_statistics.push_back(filter_recordings(datasets, dataset_index, recordings, split, [&](size_t index) {
      const CorpusRecording& entry = recordings[index];
      Clips& clips = split.held_out.contains(index) ? held_out_dataset.clips : dataset_clips;
      for (int64_t i = 0; i < entry.recording->clip_count; ++i)
        clips.push_back({entry.features + i * values_per_clip, entry.recording, i, dataset_index, dataset.role});
    }));
  }

  classes = collect_classes(dataset_statistics);
  event_durations = collect_event_durations(training_clips);
  normalisation = compute_normalisation(training_shards, settings);
  selection_dataset = settings.data.selection == held_out_dataset.name
                          ? held_out_dataset
                          : find_selection_dataset(test_datasets, settings.data.selection);
  std::ranges::stable_sort(training_clips, {}, &Clip::role);
  int64_t next_row = 0;
  for (Clip& clip : training_clips) {
    if (clip.role != DatasetRole::kStrong) clip.pseudo_label_row = next_row++;
  }
}

void Corpus::prefault_features() const {
  constexpr size_t kValuesPerPage = 2048;
  for (const Shard& shard : shards) {
    for (size_t i = 0; i < shard.features().size(); i += kValuesPerPage) {
      [[maybe_unused]] const volatile uint16_t value = shard.features()[i].x;
    }
  }
}

Clips Corpus::get_pseudo_label_clips() const {
  return {std::ranges::upper_bound(training_clips, DatasetRole::kStrong, {}, &Clip::role), training_clips.end()};
}

std::vector<const EvaluationDataset*> Corpus::get_evaluation_datasets() const {
  std::vector<const EvaluationDataset*> datasets;
  if (!held_out_dataset.clips.empty()) datasets.push_back(&held_out_dataset);
  for (const EvaluationDataset& dataset : test_datasets) datasets.push_back(&dataset);
  return datasets;
}

}  // namespace sed
