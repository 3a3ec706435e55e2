#include "metrics/score_files.h"

#include <algorithm>
#include <mutex>
#include <ranges>
#include <set>
#include <thread>

#include "annotations/durations.h"
#include "annotations/label_directory.h"
#include "annotations/recording_names.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "telemetry/log.h"

namespace sed {
namespace {

void warn_about_names(const std::string& message, const std::set<std::string>& names) {
  if (!names.empty()) log::warn("{}: {}", message, join_truncated({names.begin(), names.end()}));
}

std::vector<std::string> list_tables(const fs::path& directory) {
  std::vector<std::string> tables = list_files_by_suffix(directory, {".tsv", ".csv", ".txt"});
  if (tables.empty()) throw InputError("there is no table (.tsv, .csv or .txt) in {}", directory.string());
  return tables;
}

std::vector<Annotation> read_strong_labels(const fs::path& path, ClassVocabulary& vocabulary,
                                           const LabelOptions& options) {
  LabelSet labels = directory_exists(path) ? read_label_directory(path, vocabulary, options)
                                           : read_label_file(path, LabelKind::kStrong, vocabulary, options);
  labels.log_omissions();
  return std::move(labels.annotations);
}

/// The names and reference annotations of the clips to score, as parallel arrays.
struct ScoredClips {
  std::vector<std::string> names;
  std::vector<GroundTruth::Clip> reference_clips;
};

void add_durations(ScoredClips& clips, const fs::path& path) {
  const std::vector<RecordingDuration> durations = read_durations(path);
  std::vector<std::string> names(durations.size());
  std::ranges::transform(durations, names.begin(), &RecordingDuration::name);
  const std::vector<std::optional<size_t>> indices = RecordingNameIndex(clips.names).match_all(names, path);
  for (size_t row = 0; row < durations.size(); ++row) {
    const size_t index = indices[row].value_or(clips.names.size());
    if (index == clips.names.size()) {
      clips.names.push_back(names[row]);
      clips.reference_clips.push_back({.is_listed = false});
    }
    clips.reference_clips[index].duration_seconds = durations[row].seconds;
  }
  const auto clip_without_duration =
      std::ranges::find(clips.reference_clips, 0.0, &GroundTruth::Clip::duration_seconds);
  if (clip_without_duration != clips.reference_clips.end()) {
    throw InputError("{} has no duration for {}, which is in the reference", path.string(),
                     clips.names[clip_without_duration - clips.reference_clips.begin()]);
  }
}

/// Returns the path of each clip's frame score table, or an empty path if it has none. Removes from `clips` those that
/// appear only in the durations table.
std::vector<fs::path> find_score_tables(ScoredClips& clips, const ScoreRequest& request) {
  const std::vector<std::string> files = list_tables(request.scores);
  std::vector<std::string> names(files.size());
  std::ranges::transform(files, names.begin(), [](const std::string& file) { return file.substr(0, file.rfind('.')); });
  const std::vector<std::optional<size_t>> indices = RecordingNameIndex(clips.names).match_all(names, request.scores);
  std::vector<fs::path> table_by_clip(clips.names.size());
  std::set<std::string> unmatched_files;
  for (size_t file_index = 0; file_index < files.size(); ++file_index) {
    if (const std::optional<size_t> clip = indices[file_index]) {
      table_by_clip[*clip] = fs::path(request.scores) / files[file_index];
    } else {
      unmatched_files.insert(files[file_index]);
    }
  }
  warn_about_names("ignored, as the reference has no such clip", unmatched_files);

  ScoredClips retained_clips;
  std::vector<fs::path> tables;
  std::set<std::string> clips_without_scores;
  for (size_t clip = 0; clip < table_by_clip.size(); ++clip) {
    if (table_by_clip[clip].empty() && !clips.reference_clips[clip].is_listed) continue;
    if (table_by_clip[clip].empty()) clips_without_scores.insert(clips.names[clip]);
    retained_clips.names.push_back(clips.names[clip]);
    retained_clips.reference_clips.push_back(std::move(clips.reference_clips[clip]));
    tables.push_back(table_by_clip[clip]);
  }
  if (!clips_without_scores.empty() && request.durations.empty()) {
    throw InputError("{} has no table for {}. Add it, or give --durations to count that clip as missed", request.scores,
                     *clips_without_scores.begin());
  }
  warn_about_names("counted as missed, as they have no table of scores", clips_without_scores);
  clips = std::move(retained_clips);
  return tables;
}

/// Reads predictions, and records the clips and classes in them that are not in the reference. Thread-safe.
class PredictionReader {
 public:
  PredictionReader(const std::vector<std::string>& names, std::vector<std::string> classes, ClassVocabulary vocabulary,
                   LabelOptions options)
      : name_index_(names),
        clip_count_(names.size()),
        classes_(std::move(classes)),
        vocabulary_(std::move(vocabulary)),
        options_(std::move(options)) {}

  std::vector<Events> read_events(const fs::path& path) {
    ClassVocabulary vocabulary = vocabulary_;
    std::vector<Annotation> annotations = read_strong_labels(path, vocabulary, options_);
    std::vector<std::string> names(annotations.size());
    std::ranges::transform(annotations, names.begin(), &Annotation::name);
    const bool is_single_label_file =
        clip_count_ == 1 && names == std::vector{infer_recording_name(path.filename().string())};
    const auto indices =
        is_single_label_file ? std::vector<std::optional<size_t>>{0} : name_index_.match_all(names, path);
    std::vector<Events> events_by_clip(clip_count_);
    for (size_t i = 0; i < annotations.size(); ++i) {
      for (const Event& event : annotations[i].events) record_if_unknown_class(event.label);
      if (const std::optional<size_t> clip = indices[i]) {
        events_by_clip[*clip] = std::move(annotations[i].events);
      } else {
        insert_locked(unknown_clips_, names[i]);
      }
    }
    return events_by_clip;
  }

  FrameScores read_scores(const fs::path& path) {
    if (path.empty()) return {};
    FrameScores scores = read_frame_scores(path);
    for (const std::string& label : scores.classes) record_if_unknown_class(label);
    if (scores.get_frame_count() == 0) throw InputError("{} has no frames", path.string());
    return scores;
  }

  [[nodiscard]] const std::set<std::string>& get_unknown_classes() const { return unknown_classes_; }

  void log_warnings() const {
    warn_about_names("predictions are ignored in clips that the reference lacks", unknown_clips_);
    warn_about_names("predicted classes that the reference lacks are left out of the macro means", unknown_classes_);
  }

 private:
  void record_if_unknown_class(const std::string& label) {
    if (find_class_index(label, classes_) == std::ssize(classes_)) insert_locked(unknown_classes_, label);
  }

  void insert_locked(std::set<std::string>& names, const std::string& name) {
    const std::scoped_lock lock(mutex_);
    names.insert(name);
  }

  RecordingNameIndex name_index_;
  size_t clip_count_;
  std::vector<std::string> classes_;
  ClassVocabulary vocabulary_;
  LabelOptions options_;
  std::mutex mutex_;
  std::set<std::string> unknown_clips_;
  std::set<std::string> unknown_classes_;
};

void log_overlap_count(const char* event_kind, int64_t count) {
  if (count > 0)
    log::info("{} {} events overlap another of their class, and are merged for the intersection metrics.", count,
              event_kind);
}

}  // namespace

void to_json(Json& json, const ScoreResult& result) {
  json = result.metrics;
  if (!result.bootstrap) return;
  for (const auto& [metric, interval] : result.bootstrap->intervals)
    json["confidence_intervals"][get_metric_name(metric)] = {interval.lower, interval.upper};
  json["bootstrap_unit"] = result.bootstrap->unit == BootstrapUnit::kBlocks ? "blocks" : "clips";
  json["bootstrap_unit_count"] = result.bootstrap->unit_count;
}

ScoreResult score_files(const ScoreRequest& request) {
  if (request.predictions.empty() && request.operating_points.empty() && request.scores.empty()) {
    throw InputError("there is nothing to score. Give --predictions, --operating-points or --scores");
  }
  ClassVocabulary vocabulary;
  ScoredClips clips;
  int64_t reference_overlap_count = 0;
  for (Annotation& annotation :
       read_strong_labels(request.reference, vocabulary, {request.reference_columns, request.label_rules})) {
    reference_overlap_count += count_overlaps(annotation.events);
    clips.names.push_back(annotation.name);
    clips.reference_clips.push_back({.events = std::move(annotation.events)});
  }
  const auto listed_clip_count = std::ssize(clips.names);
  if (!request.durations.empty()) add_durations(clips, request.durations);
  const std::vector<fs::path> score_tables =
      request.scores.empty() ? std::vector<fs::path>() : find_score_tables(clips, request);
  warn_about_names(
      "these clips appear only in the durations table, so the intersection metrics treat them as having no events",
      {clips.names.begin() + listed_clip_count, clips.names.end()});

  const std::vector<std::string> classes = GroundTruth(clips.reference_clips).classes;
  if (classes.empty()) throw InputError("{} has no events, so there is nothing to score against", request.reference);
  PredictionReader reader(clips.names, classes, vocabulary,
                          {.columns = request.prediction_columns,
                           .rules = request.label_rules,
                           .confidence_mode = ConfidenceMode::kIgnore});
  ScoreInputs inputs{.reference_clips = std::move(clips.reference_clips)};
  if (!request.scores.empty())
    inputs.get_frame_scores = [&](size_t clip) { return reader.read_scores(score_tables[clip]); };
  if (!request.operating_points.empty()) {
    const std::vector<std::string> tables = list_tables(request.operating_points);
    inputs.operating_point_count = tables.size();
    inputs.get_operating_point = [&, tables](size_t index) {
      return reader.read_events(fs::path(request.operating_points) / tables[index]);
    };
  }
  int64_t predicted_overlap_count = 0;
  if (!request.predictions.empty()) {
    for (const Events& events : inputs.predictions.emplace(reader.read_events(request.predictions)))
      predicted_overlap_count += count_overlaps(events);
  }
  const Scorer scorer = make_scorer(inputs, static_cast<int>(std::thread::hardware_concurrency()));
  reader.log_warnings();
  log_overlap_count("true", reference_overlap_count);
  log_overlap_count("predicted", predicted_overlap_count);

  ScoreResult result{.metrics = scorer.compute_metrics()};
  result.metrics.averaged_classes.emplace(classes, reader.get_unknown_classes() | std::ranges::to<std::vector>());
  if (request.resample_count > 0)
    result.bootstrap = compute_bootstrap(inputs, scorer, request.resample_count, request.seed);
  return result;
}

}  // namespace sed
