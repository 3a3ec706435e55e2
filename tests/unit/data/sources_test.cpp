#include "data/sources.h"

#include "data/band_validation.h"
#include "support/support.h"

namespace sed {
namespace {

/// The recordings are empty files, because listing a dataset does not decode audio.
class SourcesTest : public testing::Test {
 protected:
  void add_file(const std::string& name, std::string_view text = "") { write_file(directory / name, text); }

  void add_set(const std::string& role, const std::string& labels = "", const ColumnNames& columns = {}) {
    settings.sets.push_back({.name = role,
                             .role = role,
                             .audio = directory / role,
                             .labels = labels.empty() ? "" : directory.create_file(role + ".tsv", labels),
                             .columns = columns});
  }

  TemporaryDirectory directory;
  DataSettings settings;
};

TEST_F(SourcesTest, ResolvesLabelNamesToAudioPaths) {
  for (const char* name : {"strong/a.wav", "strong/day1/a.flac", "strong/day2/a.wav", "strong/day2/b.wav"})
    add_file(name);
  add_set("strong",
          "take,von,bis,label\n./a.wav,1,2,Cat\nday1\\a.wav,3,4,cat\nD:\\card\\day2\\a.wav,5,6,wind\nday1/b.wav\n",
          {{"onset", "von"}, {"offset", "bis"}});
  settings.rename_labels = {{"Cat", "cat"}};
  settings.ignore_labels = {"wind"};
  const AnnotatedDataset set = load_dataset_annotations(find_datasets(settings)).at(0);
  EXPECT_THAT(set.annotations,
              ElementsAre(Annotation{"a.wav", {{1, 2, "cat"}}}, Annotation{"day1/a.flac", {{3, 4, "cat"}}},
                          Annotation{"day1/b.wav"}, Annotation{"day2/a.wav"}));
  EXPECT_THAT(set.unannotated_files, ElementsAre("day2/b.wav"));
}

TEST_F(SourcesTest, WeakSetUsesClassesOfLaterStrongSet) {
  add_file("weak/a.wav");
  add_file("strong/b.wav");
  add_set("weak", "filename\tevent_labels\na.wav\tBaby cry, infant cry\n");
  add_set("strong", "b.wav\t1\t2\tBaby cry, infant cry\n");
  EXPECT_THAT(load_dataset_annotations(find_datasets(settings)).at(0).annotations.at(0).tags,
              ElementsAre("Baby cry, infant cry"));
}

TEST_F(SourcesTest, RejectsSampleRateTooLowForLabelledBand) {
  add_file("strong/a.wav");
  add_file("strong/a.txt", "1\t2\tcricket\n\\\t11000\t13000\n");
  add_set("strong");
  const std::vector<AnnotatedDataset> sets = load_dataset_annotations(find_datasets(settings));
  EXPECT_THAT(capture_input_error([&] { validate_event_bands(sets, 16'000); }),
              HasSubstr("features.sample_rate to 26000"));
  EXPECT_NO_THROW(validate_event_bands(sets, 32'000));
}

TEST_F(SourcesTest, AcceptsCsvDesedTablesAndWarnsOfMissingTable) {
  for (const char* name : {"audio/train/weak/a.wav", "metadata/train/weak.csv", "audio/eval/public/b.wav"})
    add_file(name);
  settings.root = directory / "";
  EXPECT_EQ(find_datasets(settings).at(0).labels_path.filename(), "weak.csv");
  const ProcessResult outcome = run_subprocess(make_program_command("sed_preprocess") +
                                               StringList{"--data", settings.root, "--out", directory / "out"});
  EXPECT_THAT(outcome.stderr_text,
              testing::ContainsRegex("warning: the audio in .*eval/public is not used.*public.tsv"));
}

}  // namespace
}  // namespace sed
