#include "annotations/labels.h"

#include "annotations/event_writer.h"
#include "support/support.h"

namespace sed {
namespace {

std::vector<Annotation> read_label_text(LabelKind kind, std::string_view text, const std::string& name = "t.tsv") {
  const TemporaryDirectory directory;
  ClassVocabulary vocabulary;
  return read_labels(directory.create_file(name, text), kind, vocabulary);
}

std::string capture_strong_label_error(const std::string& rows) {
  return capture_input_error([&] { read_label_text(LabelKind::kStrong, kStrongHeader + rows); });
}

TEST(MetricLabels, GroupsRowsByRecording) {
  EXPECT_THAT(read_label_text(LabelKind::kStrong, std::string(kStrongHeader) + "b\t3\t4\tdog\na\nb\t1\t2\tcat\n"),
              ElementsAre(Annotation{"a"}, Annotation{"b", {{1, 2, "cat"}, {3, 4, "dog"}}}));
  EXPECT_THAT(read_label_text(LabelKind::kWeak, "Filename\tEvent Labels\na\tdog, cat\na\tdog\nb\t\n"),
              ElementsAre(Annotation{"a", {}, {"cat", "dog"}}, Annotation{"b"}));
  EXPECT_THAT(read_label_text(LabelKind::kFilenamesOnly, "filename\na, b.wav\n"), ElementsAre(Annotation{"a, b.wav"}));
}

TEST(MetricLabels, RejectsInvalidRows) {
  for (const char* tags : {"cat;dog", "['cat', 'dog']", "nan"}) {
    EXPECT_THAT(capture_input_error(
                    [&] { read_label_text(LabelKind::kWeak, format_string("filename\tevent_labels\na\t{}\n", tags)); }),
                HasSubstr("only commas"));
  }
  for (const char* variant : {"big dog", "big_dog.", "ｂｉｇ_ｄｏｇ"}) {
    EXPECT_THAT(capture_strong_label_error(format_string("a\t1\t2\tbig_dog\nb\t1\t2\t{}\n", variant)),
                HasSubstr("Use one spelling"));
  }
  EXPECT_THAT(capture_input_error([] { read_label_text(LabelKind::kWeak, "filename,event_labels,\na,cat,dog\n"); }),
              HasSubstr("t.tsv:2: 'dog' is in a column"));
  EXPECT_THAT(capture_strong_label_error("a\t2\t1\tdog\n"), HasSubstr("t.tsv:2: the onset, 2, is after the offset, 1"));
  EXPECT_THAT(capture_strong_label_error("a\t\t\tdog\n"), HasSubstr("t.tsv:2: onset"));
  EXPECT_THAT(capture_strong_label_error("\t1\t2\tdog\n"), HasSubstr("no filename"));
  EXPECT_THAT(capture_strong_label_error("a\t1\t2\tdog\nb\t1\t2\tDog\n"),
              testing::ContainsRegex("'dog' at .*t.tsv:2 and 'Dog' at .*t.tsv:3"));
}

TEST(MetricLabels, ReadsAudacityAndRaven) {
  const Annotation expected{"t", {{0.5, 2.25, "a \"cat\""}, {3, 3, "dog"}}};
  EXPECT_THAT(read_label_text(LabelKind::kStrong, "0,500000\t2,250000\ta \"cat\"\r\n\\\t100.0\t900.0\r\n3\t3\tdog\r\n"),
              ElementsAre(expected));
  EXPECT_THAT(read_label_text(LabelKind::kStrong, "", "t.txt"), ElementsAre(Annotation{"t"}));
  EXPECT_THAT(capture_input_error([] { read_label_text(LabelKind::kStrong, ""); }), HasSubstr("t.tsv is empty"));
  EXPECT_THAT(
      read_label_text(LabelKind::kStrong,
                      "Selection\tView\tBegin Time (s)\tEnd Time (s)\tAnnotation\tSpecies\n"
                      "1\tWaveform 1\t0.5\t2.25\t\ta \"cat\"\n1\tSpectrogram 1\t0.5\t2.25\t\ta \"cat\"\n2\tWaveform "
                      "1\t3\t3\t\tdog\n"),
      ElementsAre(expected));
  for (const EventFormat format : {EventFormat::kDcase, EventFormat::kAudacity, EventFormat::kRaven}) {
    EventWriter writer(format);
    EXPECT_THAT(read_label_text(LabelKind::kStrong, writer.format_header() + writer.format_rows("t", expected.events)),
                ElementsAre(expected));
  }
}

TEST(MetricLabels, MultiFileRavenTableUsesPerFileOffsets) {
  EXPECT_THAT(
      read_label_text(LabelKind::kStrong, read_file_bytes(get_source_directory() / "tests/fuzz/tables/raven.txt")),
      ElementsAre(Annotation{"a.wav", {{1, 2, "cat"}}}, Annotation{"b.wav", {{2, 4, "dog"}}}));
  EXPECT_THAT(capture_input_error([] {
                read_label_text(
                    LabelKind::kStrong,
                    "Begin Time (s)\tEnd Time (s)\tBegin Path\tLabel\n1\t2\tC:/a\tcat\n12\t14\tC:/b\tcat\n");
              }),
              HasSubstr("File Offset (s)"));
}

TEST(MetricLabels, NormalisesUnicodeToNfc) {
  EXPECT_THAT(read_label_text(LabelKind::kWeak, "filename\tevent_labels\ne\u0301\te\u0301\n\u00e9\t\u00e9\n"),
              ElementsAre(Annotation{"é", {}, {"é"}}));
}

TEST(MetricLabels, EnforcesClassCountAndLabelLengthLimits) {
  std::string rows;
  for (size_t label = 0; label <= ClassVocabulary::kMaxClassCount; ++label)
    rows += format_string("a\t1\t2\t{}\n", label);
  EXPECT_THAT(capture_strong_label_error(rows), HasSubstr("t.tsv:10002: there are more classes than the limit"));
  EXPECT_THAT(capture_strong_label_error("a\t1\t2\t" + std::string(1001, 'x')), HasSubstr("limit of 1000 bytes"));
}

TEST(MetricLabels, LoadsDesedTables) {
  SKIP_WITHOUT_SHARED();
  const fs::path desed_directory = get_shared_directory() / "desed";
  ClassVocabulary vocabulary;
  EXPECT_EQ(read_labels(desed_directory / "weak.tsv", LabelKind::kWeak, vocabulary).size(), 1578);
  EXPECT_EQ(read_labels(desed_directory / "unlabel_in_domain.tsv", LabelKind::kFilenamesOnly, vocabulary).size(),
            14'412);
  const auto validation = read_labels(desed_directory / "validation.tsv", LabelKind::kStrong, vocabulary);
  size_t event_count = 0;
  for (const Annotation& clip : validation) event_count += clip.events.size();
  EXPECT_EQ(validation.size(), 1168);
  EXPECT_EQ(event_count, 4224);
}

}  // namespace
}  // namespace sed
