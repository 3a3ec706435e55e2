#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "annotations/events.h"
#include "base/table.h"
#include "config/settings.h"

namespace sed {

/// The strong and weak labels of one recording. `events` and `tags` hold only those with a confidence over 0.5.
struct Annotation {
  std::string name;
  Events events;                  // from strong labels; sorted
  std::vector<std::string> tags;  // from a weak table; sorted

  /// The training labels, which replace `events` and `tags` as targets: every label with a confidence over 0. Each is
  /// empty unless it has a confidence below 1, and was read with `ConfidenceMode::kSoft`.
  SoftEvents soft_events;
  std::map<std::string, double> soft_tags;  // the maximum confidence of each class

  bool operator==(const Annotation&) const = default;
};

/// Returns `hash` combined with the name and all labels of `annotation`.
uint64_t hash_annotation(const Annotation& annotation, uint64_t hash);

enum class LabelKind : uint8_t {
  kStrong,         // events with onsets and offsets, in any format of annotations/formats
  kWeak,           // filename, event_labels
  kFilenamesOnly,  // filename
};

/// The class names of a group of label files. Rejects two spellings of one class, such as "Dog" and "dog".
class ClassVocabulary {
 public:
  static constexpr size_t kMaxClassCount = 10'000;
  static constexpr size_t kMaxLabelBytes = 1000;

  /// Adds `label` if it is new, and returns its canonical form (Unicode NFC). Throws InputError for a second spelling
  /// or an exceeded limit. `get_location` returns the "path:line" of the label, for error messages.
  const std::string& register_label(std::string_view label, const std::function<std::string()>& get_location);

  /// Whether `label` equals a registered class after case folding.
  [[nodiscard]] bool contains(std::string_view label) const;

 private:
  struct FirstUse {
    std::string label;
    std::string location;
  };
  std::map<std::string, std::string, std::less<>> canonical_labels_;
  std::map<std::string, FirstUse> first_use_by_folded_label_;
};

/// How a table's confidence column is read.
enum class ConfidenceMode : uint8_t {
  kIgnore,     // every row is a label, as in predictions
  kThreshold,  // only a row over 0.5 is a label
  kSoft,       // as kThreshold, and the confidences are kept in `Annotation::soft_events` and `Annotation::soft_tags`
};

struct LabelOptions {
  ColumnNames columns;
  LabelRules rules;
  ConfidenceMode confidence_mode = ConfidenceMode::kThreshold;
};

/// The frequency range of one labelled event, from Raven or Audacity.
struct FrequencyBand {
  double low_hertz;
  double high_hertz;
};

using BandsByClass = std::map<std::string, std::vector<FrequencyBand>>;

/// The content of one or more label files.
struct LabelSet {
  std::vector<Annotation> annotations;  // one for each recording, sorted by name
  BandsByClass bands;
  std::map<std::string, std::vector<std::string>> omissions;  // for each reason, the locations of the skipped items

  /// Logs one warning for each reason in `omissions`.
  void log_omissions() const;
};

/// Reads one file, whose format is detected from its content. The order of the rows does not matter. A file that
/// does not name its recordings annotates the recording that `infer_recording_name` returns.
LabelSet read_label_file(const std::filesystem::path& path, LabelKind kind, ClassVocabulary& vocabulary,
                         const LabelOptions& options);

/// Returns the annotations of `read_label_file`, and logs its omissions.
std::vector<Annotation> read_labels(const std::filesystem::path& path, LabelKind kind, ClassVocabulary& vocabulary,
                                    const LabelOptions& options = {});

}  // namespace sed
