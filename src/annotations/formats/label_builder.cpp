#include "annotations/formats/label_builder.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "annotations/recording_names.h"
#include "base/text.h"

namespace sed {
namespace {

constexpr double kConfidenceThreshold = 0.5;

/// Clears soft labels that equal the hard labels, so that hard labels have one representation and one hash.
void clear_redundant_soft_labels(Annotation& annotation) {
  const auto is_one = [](double confidence) { return confidence == 1; };
  if (std::ranges::all_of(annotation.soft_events, is_one, &SoftEvent::confidence))
    annotation.soft_events = SoftEvents();
  if (std::ranges::all_of(std::views::values(annotation.soft_tags), is_one)) annotation.soft_tags.clear();
}

}  // namespace

LabelBuilder::LabelBuilder(std::string default_recording, ClassVocabulary& vocabulary, const LabelOptions& options)
    : default_recording_(std::move(default_recording)), vocabulary_(&vocabulary), options_(&options) {
  for (const auto& [label, replacement] : options.rules.renamed) {
    if (trim(replacement).empty())
      throw InputError("the label '{}' is renamed to an empty string. To exclude it, ignore it instead", label);
    replacements_[normalize_nfc(label)] = trim(replacement);
  }
  for (const std::string& label : options.rules.ignored) replacements_[normalize_nfc(label)] = std::nullopt;
}

bool LabelBuilder::accepts_confidence(double confidence) const {
  return confidence > (options_->confidence_mode == ConfidenceMode::kSoft ? 0 : kConfidenceThreshold);
}

Annotation& LabelBuilder::add_recording(std::string_view name) {
  if (last_annotation_ == nullptr || name != last_name_) {
    last_name_ = name;
    last_annotation_ = &annotations_by_name_[normalize_recording_name(name)];
  }
  return *last_annotation_;
}

void LabelBuilder::add_event(Annotation& annotation, Event event, const LocationGetter& get_location,
                             std::optional<FrequencyBand> band, double confidence) {
  if (event.onset_seconds > event.offset_seconds) {
    throw InputError("{}: the onset, {}, is after the offset, {}", get_location(), event.onset_seconds,
                     event.offset_seconds);
  }
  if (event.onset_seconds < 0 || event.offset_seconds > Table::kMaxSeconds) {
    throw InputError("{}: the event is from {} to {}, but a time must be from 0 to {:.0f} seconds", get_location(),
                     event.onset_seconds, event.offset_seconds, Table::kMaxSeconds);
  }
  if (event.label.empty()) {
    add_omission("events without a label", get_location());
  } else if (std::optional<std::string> label = resolve_label(event.label, get_location)) {
    event.label = std::move(*label);
    if (options_->confidence_mode == ConfidenceMode::kSoft) annotation.soft_events.emplace_back(event, confidence);
    if (confidence <= kConfidenceThreshold) return;
    if (band) labels_.bands[event.label].push_back(*band);
    annotation.events.push_back(std::move(event));
  }
}

void LabelBuilder::add_tag(Annotation& annotation, std::string_view label, const LocationGetter& get_location,
                           double confidence) {
  const std::optional<std::string> tag = resolve_label(label, get_location);
  if (!tag) return;
  if (confidence > kConfidenceThreshold) annotation.tags.push_back(*tag);
  if (options_->confidence_mode != ConfidenceMode::kSoft) return;
  double& max_confidence = annotation.soft_tags[*tag];
  max_confidence = std::max(max_confidence, confidence);
}

void LabelBuilder::add_omission(const std::string& reason, std::string location) {
  labels_.omissions[reason].push_back(std::move(location));
}

bool LabelBuilder::is_known_label(std::string_view label) const {
  return vocabulary_->contains(label) || replacements_.contains(normalize_nfc(label));
}

std::optional<std::string> LabelBuilder::resolve_label(std::string_view label, const LocationGetter& get_location) {
  const auto rule = replacements_.empty() ? replacements_.end() : replacements_.find(normalize_nfc(label));
  if (rule == replacements_.end()) return vocabulary_->register_label(label, get_location);
  return rule->second.transform(
      [&](const std::string& renamed) { return vocabulary_->register_label(renamed, get_location); });
}

LabelSet LabelBuilder::build() && {
  for (auto& [name, annotation] : annotations_by_name_) {
    annotation.name = name;
    clear_redundant_soft_labels(annotation);
    std::ranges::sort(annotation.events);
    std::ranges::sort(annotation.soft_events);
    const std::set<std::string> tags(annotation.tags.begin(), annotation.tags.end());
    annotation.tags.assign_range(tags);
    labels_.annotations.push_back(std::move(annotation));
  }
  return std::move(labels_);
}

}  // namespace sed
