#include "models/model_spec.h"

#include "models/registry.h"

namespace sed {

FrameGrid ModelSpec::get_frame_grid() const {
  const int64_t time_pooling = find_architecture(model, features).time_pooling;
  return {.frames_per_clip = features.get_frame_count() / time_pooling,
          .frame_seconds = features.get_hop_seconds() * static_cast<double>(time_pooling),
          .clip_seconds =
              static_cast<double>(features.get_clip_sample_count()) / static_cast<double>(features.sample_rate)};
}

std::vector<EventRule> ModelSpec::get_class_rules() const {
  return rules.size() == 1 ? std::vector(classes.size(), rules.front()) : rules;
}

}  // namespace sed
