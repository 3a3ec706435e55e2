#pragma once

#include <string>
#include <vector>

#include "config/settings.h"
#include "postprocess/event_decoder.h"

namespace sed {

/// Everything besides the weights that is needed to convert audio to events.
struct ModelSpec {
  FeatureSettings features;
  Normalisation normalisation;
  ModelSettings model;
  std::vector<std::string> classes;     // sorted
  std::vector<EventRule> rules = {{}};  // one per class, or a single rule for all classes

  [[nodiscard]] FrameGrid get_frame_grid() const;
  [[nodiscard]] std::vector<EventRule> get_class_rules() const;
  [[nodiscard]] EventDecoder make_decoder() const { return {get_frame_grid(), classes, get_class_rules()}; }
};

}  // namespace sed
