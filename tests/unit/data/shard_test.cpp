#include "data/shard.h"

#include "support/support.h"

namespace sed {
namespace {

/// Writes a shard with two clips of 3 frames and 8 mel bins.
class ShardTest : public testing::Test {
 protected:
  void SetUp() override {
    for (int i = 0; i < 48; ++i) features.emplace_back(static_cast<float>(i) / 4 - 3);
    write_shard(path, index, features, {.sample_rate = 1000, .clip_seconds = 1, .hop_samples = 500, .bands = 8});
  }

  TemporaryDirectory directory;
  fs::path path = directory / "a.h5";
  std::vector<c10::Half> features;
  ShardIndex index{.recordings = {{{"é.wav", {{0.5, 1.25, "a\"b"}}, {"x", "y"}}, 1.5, 2, UINT64_MAX, ""},
                                  {{"gone.wav"}, 0, 0, 0, "missing"}},
                   .band_sums = std::vector<double>(8, 1.5),
                   .band_square_sums = std::vector<double>(8, 2.5)};
};

TEST_F(ShardTest, RoundTripsIndexAndFeatures) {
  verify_shard(path);
  const Shard shard(path);
  EXPECT_EQ(shard.index().recordings, index.recordings);
  EXPECT_EQ(shard.index().band_square_sums, index.band_square_sums);
  EXPECT_EQ(as_byte_view(shard.features()), as_byte_view(std::span(features)));
}

TEST_F(ShardTest, SoftLabelsRoundTripInFormatVersion2) {
  EXPECT_TRUE(read_file_bytes(path).contains("\"format_version\":1"));
  index.recordings[0].soft_events = {{{0.5, 1.25, "a\"b"}, 0.9}, {{1, 1.5, "c"}, 0.1}};
  index.recordings[1].soft_tags = {{"z", 0.3}};
  write_shard(path, index, features, {.sample_rate = 1000, .clip_seconds = 1, .hop_samples = 500, .bands = 8});
  EXPECT_TRUE(read_file_bytes(path).contains("\"format_version\":2"));
  verify_shard(path);
  const Shard shard(path);
  EXPECT_EQ(shard.index().recordings, index.recordings);
  EXPECT_EQ(as_byte_view(shard.features()), as_byte_view(std::span(features)));
}

TEST_F(ShardTest, IsReadableByH5py) {
  EXPECT_EQ(
      Json::parse(run_oracle({"read_shard", path}).stdout_text),
      Json::parse(
          R"({"dtype": "float16", "shape": [2, 3, 8], "sum": 138.0, "names": ["é.wav", "gone.wav"], "onsets": [0.5]})"));
}

TEST_F(ShardTest, DetectsCorruptionAndNewerFormatVersion) {
  const std::string valid_bytes = read_file_bytes(path);
  for (size_t offset = 3; offset < valid_bytes.size(); offset += 97) {
    flip_byte(directory.create_file("b.h5", valid_bytes), offset);
    ASSERT_THROW(verify_shard(directory / "b.h5"), CorruptFileError) << offset;
    ASSERT_THROW(verify_shard(directory.create_file("c.h5", valid_bytes.substr(0, offset))), CorruptFileError)
        << offset;
  }
  std::string newer_version_bytes = valid_bytes;
  newer_version_bytes[valid_bytes.find("\"format_version\":1") + 17] = '3';
  EXPECT_THAT(capture_input_error([&] { verify_shard(directory.create_file("d.h5", newer_version_bytes)); }),
              HasSubstr("Use a newer sed_dist"));
}

}  // namespace
}  // namespace sed
