#include "data/band_validation.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <optional>

#include "audio/clip_reader.h"
#include "features/log_mel.h"

namespace sed {
namespace {

constexpr double kMaxAnalyzedSeconds = 30;  // from the start of a recording

struct EventLevels {
  at::Tensor contrasts;  // dB per mel band: the events' median level minus the background's
  at::Tensor low_hertz;  // the lower edge of each band
  double nyquist_hertz;
};

/// Measures at the file's native sample rate. Returns nullopt if that rate is at most `sample_rate`, or if the file has
/// no frames of `label` or no unlabelled frames.
std::optional<EventLevels> measure_event_levels(const AnnotatedDataset& dataset, const Annotation& annotation,
                                                const std::string& label, int64_t sample_rate) try {
  const fs::path path = dataset.audio_directory / annotation.name;
  ClipReader probe(path, {}, {.channel = dataset.channel});
  probe.prefetch(1);
  const int64_t source_rate = probe.get_min_source_rate();
  if (source_rate <= sample_rate) return std::nullopt;

  const FeatureSettings features{
      .sample_rate = source_rate, .window_samples = 1024, .hop_samples = 512, .bands = 64, .mel_scale = "htk"};
  std::vector<float> samples(static_cast<size_t>(kMaxAnalyzedSeconds) * source_rate);
  ClipReader reader(path, features, {.channel = dataset.channel});
  reader.read_clip(samples);
  samples.resize(
      std::min<size_t>(samples.size(), std::llround(reader.get_duration_seconds() * static_cast<double>(source_rate))));
  if (std::ssize(samples) <= features.window_samples) return std::nullopt;
  const LogMel extractor(features);
  const at::Tensor log_mel = extractor(samples);

  const at::Tensor frame_seconds = at::arange(log_mel.size(0), at::kDouble) * features.get_hop_seconds();
  at::Tensor is_labelled = at::zeros(frame_seconds.sizes(), at::kBool);
  at::Tensor is_in_class = is_labelled;
  for (const Event& event : annotation.events) {
    if (event.onset_seconds >= kMaxAnalyzedSeconds) continue;
    const at::Tensor is_in_event = frame_seconds.ge(event.onset_seconds) & frame_seconds.lt(event.offset_seconds);
    is_labelled = is_labelled | is_in_event;
    if (event.label == label) is_in_class = is_in_class | is_in_event;
  }
  if (!is_in_class.any().item<bool>() || is_labelled.all().item<bool>()) return std::nullopt;
  const auto compute_medians = [&](const at::Tensor& mask) {
    return std::get<0>(log_mel.index_select(0, mask.nonzero().flatten()).median(0));
  };
  const double bin_hertz = static_cast<double>(source_rate) / static_cast<double>(features.window_samples);
  const at::Tensor first_bins =
      extractor.make_filterbank(features.window_samples / 2 + 1).gt(0).to(at::kByte).argmax(0);
  return EventLevels{compute_medians(is_in_class) - compute_medians(~is_labelled), first_bins * bin_hertz,
                     static_cast<double>(source_rate) / 2};
} catch (const UnreadableAudioError&) {
  return std::nullopt;  // preprocessing reports unreadable files
}

/// Returns the upper edge, in hertz, of the band with the highest event-to-background contrast, or nullopt unless the
/// events have contrast only above `nyquist_hertz`.
std::optional<double> find_lost_frequency(const EventLevels& levels, double nyquist_hertz) {
  constexpr double kMinContrastDecibels = 10;
  constexpr double kMaxKeptContrastDecibels = 3;
  const at::Tensor kept_contrasts = levels.contrasts.masked_select(levels.low_hertz.lt(nyquist_hertz));
  if (levels.contrasts.max().item<double>() < kMinContrastDecibels ||
      kept_contrasts.max().item<double>() > kMaxKeptContrastDecibels) {
    return std::nullopt;
  }
  const int64_t upper_edge = levels.contrasts.argmax().item<int64_t>() + 2;  // neighboring triangles overlap by half
  return upper_edge < levels.low_hertz.size(0) ? levels.low_hertz[upper_edge].item<double>() : levels.nyquist_hertz;
}

void validate_class_audio(const AnnotatedDataset& dataset, const std::string& label,
                          const std::vector<const Annotation*>& annotations, int64_t sample_rate) {
  constexpr size_t kMaxRecordingCount = 3;
  const size_t recording_count = std::min(kMaxRecordingCount, annotations.size());
  std::vector<double> lost_frequencies;
  for (size_t index = 0; index < recording_count; ++index) {
    const auto levels =
        measure_event_levels(dataset, *annotations[index * annotations.size() / recording_count], label, sample_rate);
    if (!levels) continue;
    if (const auto hertz = find_lost_frequency(*levels, static_cast<double>(sample_rate) / 2))
      lost_frequencies.push_back(*hertz);
  }
  if (2 * lost_frequencies.size() <= recording_count) return;
  throw InputError(
      "features.sample_rate is {}, so the features end at {} Hz, but the events of '{}' in dataset '{}' exceed the "
      "background level only above that, near {:.0f} Hz. Set features.sample_rate to {:.0f} or more",
      sample_rate, sample_rate / 2, label, dataset.name, std::ranges::max(lost_frequencies),
      2 * std::ranges::max(lost_frequencies));
}

void validate_labelled_bands(const AnnotatedDataset& dataset, int64_t sample_rate) {
  const double nyquist_hertz = static_cast<double>(sample_rate) / 2;
  for (const auto& [label, bands] : dataset.bands) {
    const auto out_of_band_count =
        std::ranges::count_if(bands, [&](const FrequencyBand& band) { return band.low_hertz >= nyquist_hertz; });
    if (2 * out_of_band_count <= std::ssize(bands)) continue;
    const double high_hertz = std::ranges::max(bands, {}, &FrequencyBand::high_hertz).high_hertz;
    throw InputError(
        "features.sample_rate is {}, so the features end at {:.0f} Hz, but {} of the {} events of '{}' in {} are "
        "labelled wholly above that, up to {:.0f} Hz. Set features.sample_rate to {:.0f} or more",
        sample_rate, nyquist_hertz, out_of_band_count, bands.size(), label, dataset.labels_path.string(), high_hertz,
        2 * high_hertz);
  }
}

}  // namespace

void validate_event_bands(const std::vector<AnnotatedDataset>& datasets, int64_t sample_rate) {
  for (const AnnotatedDataset& dataset : datasets) {
    if (dataset.role != DatasetRole::kStrong) continue;
    validate_labelled_bands(dataset, sample_rate);
    std::map<std::string, std::vector<const Annotation*>> annotations_by_class;
    for (const Annotation& annotation : dataset.annotations) {
      for (const Event& event : annotation.events) {
        if (event.onset_seconds >= kMaxAnalyzedSeconds || dataset.bands.contains(event.label)) continue;
        std::vector<const Annotation*>& annotations = annotations_by_class[event.label];
        if (annotations.empty() || annotations.back() != &annotation) annotations.push_back(&annotation);
      }
    }
    for (const auto& [label, annotations] : annotations_by_class)
      validate_class_audio(dataset, label, annotations, sample_rate);
  }
}

}  // namespace sed
