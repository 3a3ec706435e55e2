#include "data/band_validation.h"

#include "support/corpus.h"

namespace sed {
namespace {

/// Writes and lists three 48 kHz recordings, each with a tone at `hertz` and a label without a frequency range.
std::vector<AnnotatedDataset> list_tone_recordings(const TemporaryDirectory& directory, double hertz) {
  for (int i = 0; i < 3; ++i) {
    write_audio(directory / format_string("train/{}.wav", i), make_tone(hertz, 0.3, 0.7, 1, 48'000, RngKey(i)), 48'000);
    std::ignore = directory.create_file(format_string("train/{}.txt", i), "0.3\t0.7\tcricket\n");
  }
  return load_dataset_annotations(
      find_datasets({.sets = {{.name = "train", .role = "strong", .audio = directory / "train"}}}));
}

TEST(EventBands, AreEstimatedFromAudioWithoutFrequencyLabels) {
  const TemporaryDirectory directory;
  const std::vector<AnnotatedDataset> high_frequency_sets = list_tone_recordings(directory, 12'000);
  EXPECT_THAT(capture_input_error([&] { validate_event_bands(high_frequency_sets, 16'000); }),
              AllOf(HasSubstr("'cricket'"), testing::ContainsRegex("Set features.sample_rate to 2[4-7][0-9]{3} ")));
  EXPECT_NO_THROW(validate_event_bands(high_frequency_sets, 32'000));
  EXPECT_NO_THROW(validate_event_bands(list_tone_recordings(directory, 7000), 16'000));
}

}  // namespace
}  // namespace sed
