#include "report/explanation.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/zeros.h>

#include <algorithm>

#include "annotations/labels.h"
#include "annotations/recording_names.h"
#include "audio/clip_reader.h"
#include "base/text.h"
#include "features/log_mel.h"
#include "inference/ensemble.h"
#include "inference/grad_cam.h"
#include "metrics/ground_truth.h"
#include "models/model_file.h"
#include "postprocess/event_decoder.h"
#include "report/page.h"
#include "report/spectrogram_image.h"
#include "report/timeline.h"
#include "runtime/tensor_span.h"
#include "serialization/run_directory.h"
#include "telemetry/log.h"

namespace sed {
namespace {

constexpr size_t kMaxMapCount = 200;

struct NamedModel {
  std::string name;
  std::vector<Network> members;

  [[nodiscard]] const ModelSpec& spec() const { return members.front().spec(); }
};

/// One model's input and output for one clip.
struct ClipPrediction {
  double start_seconds = 0, end_seconds = 0;
  at::Tensor log_mel;  // [frames, mel_bins]
  at::Tensor scores;   // [output frames, classes]
};

ClipPrediction predict_clip(const NamedModel& model, const fs::path& audio_path, double time_seconds) {
  const FeatureSettings& features = model.spec().features;
  const double clip_seconds = model.spec().get_frame_grid().clip_seconds;
  ClipPrediction prediction{.start_seconds = std::floor(time_seconds / clip_seconds) * clip_seconds};
  std::vector<float> clip(features.get_clip_sample_count());
  try {
    ClipReader reader(audio_path, features);
    for (auto remaining_clip_count = std::llround(prediction.start_seconds / clip_seconds); remaining_clip_count >= 0;
         --remaining_clip_count) {
      if (reader.read_clip(clip)) continue;
      throw InputError("--at is {} s, but the duration of {} is {:.1f} s", time_seconds, audio_path.string(),
                       reader.get_duration_seconds());
    }
    prediction.end_seconds = std::min(prediction.start_seconds + clip_seconds, reader.get_duration_seconds());
  } catch (const UnreadableAudioError& error) {
    throw InputError("cannot read {}: {}", audio_path.string(), error.what());
  }
  prediction.log_mel = LogMel(features)(clip).to(at::kHalf).to(at::kFloat);
  prediction.scores = predict_ensemble_scores(model.members, prediction.log_mel.unsqueeze(0)).squeeze(0);
  return prediction;
}

Events find_reference_events(const std::vector<Annotation>& annotations, const fs::path& audio_path,
                             const std::string& reference_path) {
  if (reference_path.empty()) return {};
  std::vector<std::string> names(annotations.size());
  std::ranges::transform(annotations, names.begin(), &Annotation::name);
  // Without its root, the path does not match a row with the same filename in another directory.
  const fs::path path = fs::absolute(audio_path).lexically_normal().relative_path();
  if (const auto row_index = RecordingNameIndex(names).find(path)) return annotations[*row_index].events;
  throw InputError("{} has no row for {}", reference_path, audio_path.filename().string());
}

int64_t get_class_index(const NamedModel& model, const std::string& label) {
  const std::vector<std::string>& classes = model.spec().classes;
  const int class_index = find_class_index(normalize_nfc(label), classes);
  if (class_index < std::ssize(classes)) return class_index;
  throw InputError("{} has no class '{}'. Did you mean '{}'?", model.name, label, find_closest_match(label, classes));
}

/// Returns the mean of the ensemble members' Grad-CAM maps, scaled to a maximum of 1.
at::Tensor compute_grad_cam_map(const NamedModel& model, const ClipPrediction& prediction, int64_t class_index,
                                std::optional<int64_t> requested_block_index) {
  const auto block_count = static_cast<int64_t>(model.members.front().block_count());
  const int64_t block_index = requested_block_index.value_or(block_count - 1);
  if (block_index >= block_count)
    throw InputError("--block is {}, but the blocks of {} are 0 to {}", block_index, model.name, block_count - 1);
  std::vector<at::Tensor> maps;
  maps.reserve(model.members.size());
  for (const Network& member : model.members)
    maps.push_back(compute_grad_cam(member, prediction.log_mel, class_index, block_index));
  const at::Tensor map = compute_ensemble_mean(maps);
  return map / map.max().clamp_min(1e-30);
}

EventOverlap compute_event_overlap(const at::Tensor& map, const Timeline& timeline, const std::string& label) {
  const double frame_seconds = (timeline.end_seconds - timeline.start_seconds) / static_cast<double>(map.size(0));
  const at::Tensor frame_centre_seconds =
      (at::arange(map.size(0), at::kDouble) + 0.5) * frame_seconds + timeline.start_seconds;
  at::Tensor is_in_event = at::zeros({map.size(0)}, at::kBool);
  for (const Event& event : timeline.truth) {
    if (event.label != label) continue;
    is_in_event =
        is_in_event | (frame_centre_seconds.ge(event.onset_seconds) & frame_centre_seconds.lt(event.offset_seconds));
  }
  return {((map.sum(1) * is_in_event).sum() / map.sum().clamp_min(1e-30)).item<double>(),
          is_in_event.to(at::kDouble).mean().item<double>()};
}

struct Explanation {
  Timeline timeline;
  double peak_score;
  std::optional<EventOverlap> overlap;
};

Explanation explain_prediction(const NamedModel& model, const ClipPrediction& prediction, const std::string& label,
                               const Events& reference_events, const ExplainRequest& request) {
  const ModelSpec& spec = model.spec();
  const int64_t class_index = get_class_index(model, label);
  const double duration_seconds = prediction.end_seconds - prediction.start_seconds;
  const auto trim_padding = [&](const at::Tensor& frames) {
    return frames.slice(0, 0,
                        std::llround(std::ceil(static_cast<double>(frames.size(0)) * duration_seconds /
                                               spec.get_frame_grid().clip_seconds)));
  };
  const at::Tensor map = trim_padding(compute_grad_cam_map(model, prediction, class_index, request.block_index));
  Timeline timeline{.title = model.name,
                    .start_seconds = prediction.start_seconds,
                    .end_seconds = prediction.end_seconds,
                    .top_hertz = static_cast<double>(spec.features.sample_rate) / 2,
                    .images = {render_spectrogram(trim_padding(prediction.log_mel), Palette::kGrey),
                               render_image(map, Palette::kRedOverlay)}};
  timeline.truth = crop_events(timeline, reference_events);
  const DecodedChunk decoded =
      spec.make_decoder().push_frames(as_float_span(prediction.scores), duration_seconds, true);
  for (const auto& [onset, offset, detected_label] : decoded.events) {
    if (detected_label == spec.classes[class_index])
      timeline.detected.push_back(
          {onset + prediction.start_seconds, offset + prediction.start_seconds, detected_label});
  }
  const auto peak_score = trim_padding(prediction.scores).select(1, class_index).max().item<double>();
  timeline.remark = format_string("Peak score {:.2f}", peak_score);
  if (request.reference_path.empty()) return {timeline, peak_score, std::nullopt};
  const EventOverlap overlap = compute_event_overlap(map, timeline, spec.classes[class_index]);
  timeline.remark += format_string(". Reference events: {:.0f}% of map, {:.0f}% of time", 100 * overlap.mass_fraction,
                                   100 * overlap.time_fraction);
  return {timeline, peak_score, overlap};
}

std::string select_default_label(const NamedModel& model, const ClipPrediction& prediction,
                                 const Events& reference_events) {
  const std::vector<std::string>& classes = model.spec().classes;
  for (const Event& event : crop_events(
           {.start_seconds = prediction.start_seconds, .end_seconds = prediction.end_seconds}, reference_events)) {
    if (std::ranges::binary_search(classes, event.label)) return event.label;
  }
  return classes[prediction.scores.amax(0).argmax().item<int64_t>()];
}

}  // namespace

std::vector<ExplanationResult> write_explanation(const ExecutionContext& context, const ExplainRequest& request) {
  const ExecutionGuard execution_guard(context);
  if (const size_t map_count = request.model_paths.size() * request.audio_paths.size(); map_count > kMaxMapCount) {
    throw InputError("the models and recordings give {} maps, but the maximum per page is {}. Pass fewer recordings",
                     map_count, kMaxMapCount);
  }
  if (std::isnan(request.time_seconds)) throw InputError("--at must be a number of seconds");
  std::vector<NamedModel> models;
  models.reserve(request.model_paths.size());
  for (const std::string& name : request.model_paths)
    models.push_back({name, load_model(resolve_model_path(name), context)});
  ClassVocabulary vocabulary;
  const auto annotations = request.reference_path.empty()
                               ? std::vector<Annotation>()
                               : read_labels(request.reference_path, LabelKind::kStrong, vocabulary);

  Page page{.title = "Grad-CAM: class activation maps"};
  const int column_count = std::clamp(static_cast<int>(models.size()), 2, 3);
  std::vector<ExplanationResult> results;
  for (const fs::path audio_path : request.audio_paths) {
    const Events reference_events = find_reference_events(annotations, audio_path, request.reference_path);
    Section section{.columns = column_count};
    std::string label = request.label;
    for (const NamedModel& model : models) {
      const ClipPrediction prediction = predict_clip(model, audio_path, request.time_seconds);
      if (label.empty()) label = select_default_label(model, prediction, reference_events);
      const auto [timeline, peak_score, overlap] =
          explain_prediction(model, prediction, label, reference_events, request);
      section.plots.push_back(draw_timeline(timeline, Plot::kWidth * 2 / column_count));
      results.emplace_back(audio_path.filename().string(), model.name, label, peak_score, overlap);
    }
    section.title = format_string("{} in {}", label, audio_path.filename().string());
    section.note = "Redder regions contribute more to this class's score. Each map is scaled to its own maximum.";
    page.sections.push_back(std::move(section));
  }
  write_page(request.output_path, page);
  log::info("Wrote the Grad-CAM maps to {}", request.output_path);
  return results;
}

}  // namespace sed
