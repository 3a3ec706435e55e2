#pragma once

#include <cstdint>
#include <string>

#include "annotations/events.h"

namespace sed {

enum class EventFormat : uint8_t { kDcase, kAudacity, kRaven, kJson };

/// Returns the suffix that follows the recording's stem in the name of a file of `format`, such as ".tsv".
std::string_view get_file_suffix(EventFormat format);

/// Formats one event file incrementally: the header, the rows of each recording, then the footer.
/// An Audacity or Raven file describes only one recording.
class EventWriter {
 public:
  /// `max_frequency_hertz` is the "High Freq (Hz)" of every event in a Raven table. Other formats ignore it.
  explicit EventWriter(EventFormat format, int64_t max_frequency_hertz = 0)
      : format_(format), max_frequency_hertz_(max_frequency_hertz) {}

  [[nodiscard]] std::string format_header() const;
  std::string format_rows(const std::string& recording_name, const Events& events);
  [[nodiscard]] std::string format_footer() const;

 private:
  [[nodiscard]] std::string format_row(const std::string& recording_name, const Event& event) const;

  EventFormat format_;
  int64_t max_frequency_hertz_;
  int64_t row_count_ = 0;
};

}  // namespace sed
