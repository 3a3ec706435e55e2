#include "annotations/label_directory.h"

#include "support/support.h"

namespace sed {
namespace {

class LabelDirectoryTest : public testing::Test {
 protected:
  void add_file(const std::string& name, std::string_view text) { write_file(directory / ("labels/" + name), text); }

  void SetUp() override {
    add_file("a.txt", "1\t2\ttoad\n");
    add_file("a.json", R"({"gain": 3})");
    add_file("day1/b.ann", "audio/b.wav\tpark\t3\t4\tcoot\tmixture\tb\n");
    add_file("day1/CONFIG.TXT", "Sample rate (Hz) : 48000\nRecording period 1 : 00:00 - 24:00 (UTC)\n");
    add_file("c.tsv", "onset\toffset\ttoad\n0\t1\t0.5\n");
  }

  TemporaryDirectory directory;
  ClassVocabulary vocabulary;
};

TEST_F(LabelDirectoryTest, SkipsAndReportsNonLabelFiles) {
  const LabelSet labels = read_label_directory(directory / "labels", vocabulary, {});
  EXPECT_THAT(labels.annotations,
              ElementsAre(Annotation{"a", {{1, 2, "toad"}}}, Annotation{"day1/b", {{3, 4, "coot"}}}));
  EXPECT_THAT(labels.omissions.at("files that are not label files"),
              ElementsAre(HasSubstr("CONFIG.TXT"), HasSubstr("c.tsv")));
}

TEST_F(LabelDirectoryTest, DistinguishesSidecarFilesFromLabelsOfMissingRecordings) {
  add_file("lost.txt", "1\t2\tToad\n");
  std::set<std::string> sidecar_files;
  const LabelSet labels =
      read_recording_labels(directory / "labels", {"a.wav", "c.wav", "day1/b.flac"}, vocabulary, {}, sidecar_files);
  EXPECT_THAT(labels.annotations, ElementsAre(Annotation{"a", {{1, 2, "toad"}}}, Annotation{"day1/CONFIG"},
                                              Annotation{"day1/b", {{3, 4, "coot"}}}, Annotation{"lost"}));
  EXPECT_THAT(sidecar_files, ElementsAre("day1/CONFIG"));
}

TEST_F(LabelDirectoryTest, RejectsInvalidLabelFile) {
  add_file("d.txt", "1\t2\ttoad\n3\tlater\ttoad\n");
  EXPECT_THAT(capture_input_error([&] { read_label_directory(directory / "labels", vocabulary, {}); }),
              HasSubstr("d.txt:2"));
}

}  // namespace
}  // namespace sed
