#include "config/settings.h"

#include <set>

#include "base/error.h"

namespace sed {

void Settings::validate() const {
  if (features.get_clip_sample_count() <= features.window_samples || features.hop_samples > features.window_samples) {
    throw InputError("features.window_samples is {}, but must lie between the hop ({}) and the clip ({} samples)",
                     features.window_samples, features.hop_samples, features.get_clip_sample_count());
  }
  if (constexpr int64_t kMaxFrameCount = 100'000; features.get_frame_count() > kMaxFrameCount) {
    throw InputError("a clip has {} frames; the maximum is {}. Increase features.hop_samples",
                     features.get_frame_count(), kMaxFrameCount);
  }
  if (features.window_samples % 2 != 0) {
    throw InputError("features.window_samples is {}, but must be even", features.window_samples);
  }
  if (model.width % 8 != 0) throw InputError("model.width is {}, but must be a multiple of 8", model.width);
  if (batch.strong + batch.weak == 0) throw InputError("batch.strong and batch.weak are both 0. Increase one of them");
  if (std::set(stage2.betas.begin(), stage2.betas.end()).size() != stage2.betas.size()) {
    throw InputError("stage2.betas contains a duplicate value. List each value once");
  }
  if (!stage1.init.empty() && !stage1.backbone.empty()) {
    throw InputError("stage1.init and stage1.backbone both specify initial weights. Set only one of them");
  }
  if (events.rule.median_frames > 0 && events.rule.median_frames % 2 == 0) {
    throw InputError("events.median_frames is {}, but must be odd, or 0 to derive it from the event durations",
                     events.rule.median_frames);
  }
}

}  // namespace sed
