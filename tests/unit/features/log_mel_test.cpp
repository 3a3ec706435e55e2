#include "features/log_mel.h"

#include "support/corpus.h"

namespace sed {
namespace {

TEST(LogMel, SilenceIsAtFloorAndTonePeaksInExpectedMelBin) {
  const LogMel extractor({});
  const at::Tensor silence = extractor(std::vector<float>(160'000));
  EXPECT_THAT(silence.sizes(), ElementsAre(628, 128));
  EXPECT_TRUE(silence.eq(-50).all().item<bool>());
  // 1 kHz is 15 mel and 8 kHz is 45.25 mel. Mel bin b peaks at 45.25 * (b + 1) / 129 mel.
  EXPECT_EQ(extractor(make_tone(1000, 0, 10, 10))[300].argmax().item<int>(), 42);
  EXPECT_EQ(LogMel({.window_samples = 2000})(make_tone(1000, 0, 10, 10))[300].argmax().item<int>(), 42);
}

}  // namespace
}  // namespace sed
