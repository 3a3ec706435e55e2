#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "annotations/labels.h"
#include "base/error.h"

namespace sed {

/// The file is not in any label format, as opposed to a label file with an invalid row.
class UnknownLabelFormatError : public InputError {
 public:
  using InputError::InputError;
};

/// Returns a location for a message, such as "path:line". It is only called when a message needs it.
using LocationGetter = std::function<std::string()>;

/// Collects what a reader finds in one file, and applies the rules that all formats share.
class LabelBuilder {
 public:
  LabelBuilder(std::string default_recording, ClassVocabulary& vocabulary, const LabelOptions& options);

  [[nodiscard]] const LabelOptions& options() const { return *options_; }

  /// The name of the recording to use if the label file does not name one.
  [[nodiscard]] const std::string& default_recording() const { return default_recording_; }

  /// Whether `options().confidence_mode` uses a label of this confidence. Other labels are neither validated nor added.
  [[nodiscard]] bool accepts_confidence(double confidence) const;

  /// Adds a recording, which may have no events. The reference stays valid until `build`.
  Annotation& add_recording(std::string_view name);

  /// Validates the event's times. An event without a label is recorded as an omission.
  void add_event(Annotation& annotation, Event event, const LocationGetter& get_location,
                 std::optional<FrequencyBand> band = std::nullopt, double confidence = 1);

  void add_tag(Annotation& annotation, std::string_view label, const LocationGetter& get_location, double confidence);

  /// Records a skipped item. `reason` is a plural noun phrase, such as "tasks without an annotation".
  void add_omission(const std::string& reason, std::string location);

  /// Whether `label` is a class of a file that was read before, or is renamed or ignored by a rule.
  [[nodiscard]] bool is_known_label(std::string_view label) const;

  LabelSet build() &&;

 private:
  /// Returns the class of `label` after renaming, or nullopt if it is ignored.
  std::optional<std::string> resolve_label(std::string_view label, const LocationGetter& get_location);

  std::string default_recording_;
  ClassVocabulary* vocabulary_;
  const LabelOptions* options_;
  std::map<std::string, std::optional<std::string>> replacements_;  // nullopt for an ignored label
  std::map<std::string, Annotation> annotations_by_name_;
  std::string last_name_;  // caches the lookup, since a recording's rows are mostly consecutive
  Annotation* last_annotation_ = nullptr;
  LabelSet labels_;
};

}  // namespace sed
