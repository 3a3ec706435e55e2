#include "serialization/safetensors.h"

#include <ATen/ATen.h>

#include "support/support.h"

namespace sed {
namespace {

constexpr FileFormat kExampleFormat{"sed_dist example", 2};

TensorFile make_example_tensor_file() {
  return {.tensors = {{"bytes", at::arange(3, at::kByte)},
                      {"count", at::ones({}, at::kLong)},
                      {"transposed", at::rand({2, 3}).t()}},
          .metadata = {{"note", "<\"é\">"}}};
}

TEST(Safetensors, RoundTripsTensorsAndMetadata) {
  const TemporaryDirectory directory;
  const TensorFile written = make_example_tensor_file();
  write_safetensors(directory / "a", kExampleFormat, written);
  const TensorFile loaded = read_safetensors(directory / "a", kExampleFormat);
  EXPECT_EQ(loaded.metadata.at("note"), "<\"é\">");
  for (const auto& [name, tensor] : written.tensors) EXPECT_TRUE(loaded.tensors.at(name).equal(tensor)) << name;
}

TEST(Safetensors, DetectsCorruptionAndTruncationAtEveryOffset) {
  const TemporaryDirectory directory;
  write_safetensors(directory / "a", kExampleFormat, make_example_tensor_file());
  const std::string valid_bytes = read_file_bytes(directory / "a");
  for (size_t offset = 0; offset < valid_bytes.size(); ++offset) {
    flip_byte(directory.create_file("flipped", valid_bytes), offset);
    ASSERT_THROW(read_safetensors(directory / "flipped", kExampleFormat), CorruptFileError) << offset;
    ASSERT_THROW(read_safetensors(directory.create_file("truncated", valid_bytes.substr(0, offset)), kExampleFormat),
                 CorruptFileError)
        << offset;
  }
}

TEST(Safetensors, DistinguishesFormatMismatchFromCorruption) {
  const TemporaryDirectory directory;
  write_safetensors(directory / "a", kExampleFormat, make_example_tensor_file());
  EXPECT_THAT(capture_input_error([&] { read_safetensors(directory / "a", {kExampleFormat.name, 1}); }),
              HasSubstr("Use a newer sed_dist"));
  EXPECT_THAT(capture_input_error([&] { read_safetensors(directory / "a", {"sed_dist model", 2}); }),
              HasSubstr("is not a sed_dist model, but a sed_dist example"));
}

TEST(Safetensors, RejectsShapesExceedingFileSize) {
  const TemporaryDirectory directory;
  for (const char* shape : {"[1000000000000]", "[-1]", "[4294967296, 4294967296, 1]"}) {
    const std::string header = format_string(R"({{"a":{{"dtype":"F32","shape":{},"data_offsets":[0,0]}}}})", shape);
    const uint64_t header_size = header.size();
    EXPECT_THROW(
        read_safetensors(directory.create_file("a", std::string(as_byte_view(std::span(&header_size, 1))) + header)),
        CorruptFileError);
  }
}

}  // namespace
}  // namespace sed
