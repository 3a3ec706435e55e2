#include "annotations/labels.h"

#include "annotations/formats/columns.h"
#include "annotations/formats/recording_table.h"
#include "annotations/formats/registry.h"
#include "annotations/recording_names.h"
#include "base/error.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/text.h"
#include "telemetry/log.h"

namespace sed {

uint64_t hash_annotation(const Annotation& annotation, uint64_t hash) {
  std::string text = annotation.name;
  for (const auto& [onset, offset, label] : annotation.events)
    text += format_string("\n{} {} {}", onset, offset, label);
  for (const auto& [event, confidence] : annotation.soft_events)
    text +=
        format_string("\nsoft event {} {} {} {}", event.onset_seconds, event.offset_seconds, event.label, confidence);
  for (const auto& [tag, confidence] : annotation.soft_tags) text += format_string("\nsoft tag {} {}", tag, confidence);
  return hash_bytes(join(annotation.tags, ","), hash_bytes(text, hash));
}

const std::string& ClassVocabulary::register_label(std::string_view label,
                                                   const std::function<std::string()>& get_location) {
  if (const auto entry = canonical_labels_.find(label); entry != canonical_labels_.end()) return entry->second;
  const std::string location = get_location();
  if (label.size() > kMaxLabelBytes)
    throw InputError("{}: a label has {} bytes, over the limit of {} bytes", location, label.size(), kMaxLabelBytes);
  const std::string canonical_label = normalize_nfc(label);
  const FirstUse& first_use =
      first_use_by_folded_label_.try_emplace(fold_case(label), canonical_label, location).first->second;
  if (first_use.label != canonical_label) {
    throw InputError("one class is spelt '{}' at {} and '{}' at {}. Use one spelling", first_use.label,
                     first_use.location, canonical_label, location);
  }
  if (first_use_by_folded_label_.size() > kMaxClassCount)
    throw InputError("{}: there are more classes than the limit of {}", location, kMaxClassCount);
  return canonical_labels_.emplace(label, canonical_label).first->second;
}

bool ClassVocabulary::contains(std::string_view label) const {
  return first_use_by_folded_label_.contains(fold_case(label));
}

void LabelSet::log_omissions() const {
  for (const auto& [reason, locations] : omissions) log::warn("skipped {}: {}", reason, join_truncated(locations));
}

LabelSet read_label_file(const fs::path& path, LabelKind kind, ClassVocabulary& vocabulary,
                         const LabelOptions& options) {
  validate_column_fields(options.columns);
  LabelBuilder builder(infer_recording_name(path.filename().string()), vocabulary, options);
  std::string text = read_text_file(path, Table::kMaxBytes);
  if (kind == LabelKind::kStrong) {
    read_strong_labels(path, std::move(text), builder);
  } else {
    read_recording_table(path, std::move(text), kind, builder);
  }
  return std::move(builder).build();
}

std::vector<Annotation> read_labels(const fs::path& path, LabelKind kind, ClassVocabulary& vocabulary,
                                    const LabelOptions& options) {
  LabelSet labels = read_label_file(path, kind, vocabulary, options);
  labels.log_omissions();
  return std::move(labels.annotations);
}

}  // namespace sed
