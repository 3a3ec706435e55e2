#include "annotations/recording_names.h"

#include <set>

#include "base/random.h"
#include "support/support.h"

namespace sed {
namespace {

TEST(RecordingNames, MatchWithoutExtensionUnlessAmbiguous) {
  const RecordingNameIndex index({"Y1_0.000_10.000.wav", "b.wav", "b.flac"});
  EXPECT_EQ(index.find("Y1_0.000_10.000"), 0);
  EXPECT_EQ(index.find("Y1_0.000_10"), std::nullopt);
  EXPECT_EQ(index.find("b.flac"), 2);
  EXPECT_THAT(capture_input_error([&] { std::ignore = index.find("b"); }), HasSubstr("matches several recordings"));
}

TEST(RecordingNames, MatchByLongestUnambiguousPathSuffix) {
  const RecordingNameIndex index({"a.wav", "north/a.wav", "north/b.wav", "south/b.wav", "south/c.wav"});
  EXPECT_EQ(index.find("./a.wav"), 0);
  EXPECT_EQ(index.find("/card/a.wav"), 0);
  EXPECT_EQ(index.find("north\\a.WAV"), 1);
  EXPECT_EQ(index.find("D:\\survey\\south\\b.wav"), 3);
  EXPECT_EQ(index.find("c"), 4);
  EXPECT_EQ(index.find("/card/c.wav"), 4);
  for (const char* name : {"/card/south/a.wav", "/card/north/c.wav", "east/c.wav", "rth/b.wav"})
    EXPECT_EQ(index.find(name), std::nullopt) << name;
  EXPECT_THAT(capture_input_error([&] { std::ignore = index.find("/card/b.wav"); }),
              HasSubstr("'north/b.wav' and 'south/b.wav'"));
}

TEST(RecordingNames, ClosestMatchIsSelectedAndTiesAreRejected) {
  const RecordingNameIndex index({"a.wav"});
  EXPECT_THAT(index.match_all({"old/a.wav", "new/a.wav", "a.wav"}, "t"), ElementsAre(std::nullopt, std::nullopt, 0));
  EXPECT_THAT(capture_input_error([&] { std::ignore = index.match_all({"/north/a.wav", "/south/a.wav"}, "t.tsv"); }),
              HasSubstr("t.tsv: both '/north/a.wav' and '/south/a.wav' match"));
}

TEST(RecordingNames, RelocatedDirectoryTreeMatchesOneToOne) {
  for (int seed = 0; seed < 100; ++seed) {
    std::set<std::string> paths;
    for (int file = 0; file < 12; ++file) {
      const RngKey key = RngKey(seed) / file;
      std::string path = format_string("{}.wav", key.bits() % 3);
      for (int depth = static_cast<int>(key.uniform(0, 3)); depth > 0; --depth)
        path.insert(0, format_string("day{}/", (key / depth).bits() % 2));
      paths.insert(path);
    }
    const StringList recordings(paths.begin(), paths.end());
    StringList names;
    std::vector<std::optional<size_t>> expected;
    for (const std::string& path : recordings) {
      expected.emplace_back(names.size());
      names.push_back("E:/card/" + path);
      std::ranges::replace(names.back(), '/', '\\');
    }
    ASSERT_EQ(RecordingNameIndex(recordings).match_all(names, "t"), expected) << "seed " << seed;
  }
}

TEST(RecordingNames, LabelFilesMatchTheirRecordings) {
  const StringList recordings = {"in/a.1.wav", "in/a.wav"};
  for (const char* suffix : {".txt", ".wav.csv", ".TextGrid", ".Table.1.selections.txt", ".selections.txt",
                             ".Band.Limited.Energy.Detector.selections.txt", ".Custom.Name.selections.txt",
                             ".BirdNET.selection.table.txt", "_annotations.csv"}) {
    const std::string name = infer_recording_name(std::string("in/a.1") + suffix);
    EXPECT_EQ(RecordingNameIndex(recordings).find(name), 0) << suffix;
    EXPECT_EQ(RecordingNameIndex({name}).find("in/a.1.wav"), 0) << suffix;
    EXPECT_EQ(RecordingNameIndex({"in/a.wav"}).find(name), std::nullopt) << suffix;
  }
}

}  // namespace
}  // namespace sed
