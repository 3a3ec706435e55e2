#include <array>
#include <fstream>
#include <utility>

#include "audio/container.h"
#include "base/random.h"
#include "parsers.h"
#include "support/support.h"

namespace sed {
namespace {

/// Overwrites, inserts or removes up to three of the first `prefix_size` bytes.
std::string mutate_text(std::string bytes, size_t prefix_size, RngKey key) {
  constexpr std::string_view kAlphabet = "0123456789-e.,;\t\r\n\"\\[]{}: a\xc3";
  const auto edit_count = static_cast<int>(key.uniform(1, 4));
  for (int edit = 0; edit < edit_count; ++edit) {
    const size_t offset = (key / edit).bits() % std::min(prefix_size, bytes.size());
    const char character = kAlphabet[(key / edit / "letter").bits() % kAlphabet.size()];
    const uint64_t kind = (key / edit / "kind").bits() % 8;
    bytes.replace(offset, kind == 0 ? 0 : 1, kind == 1 ? 0 : 1, character);
  }
  return bytes;
}

/// Overwrites up to three fields, mostly in the header, with extreme or random bytes. May also truncate `bytes`.
std::string mutate_binary(std::string bytes, RngKey key) {
  const uint64_t edit_count = 1 + key.bits() % 3;
  for (int edit = 0; std::cmp_less(edit, edit_count); ++edit) {
    const auto draw_below = [&](const char* name, uint64_t limit) { return (key / edit / name).bits() % limit; };
    const size_t limit = draw_below("region", 4) == 0 ? bytes.size() : std::min<size_t>(bytes.size(), 128);
    const size_t offset = draw_below("offset", limit);
    const size_t length = std::min(size_t{1} << draw_below("length", 4), bytes.size() - offset);
    const std::array<uint64_t, 4> values = {0, 0x7f, 0xff, draw_below("byte", 256)};
    bytes.replace(offset, length, length, static_cast<char>(values.at(draw_below("value", values.size()))));
  }
  if ((key / "truncate").bits() % 4 == 0) bytes.resize((key / "size").bits() % bytes.size());
  return bytes;
}

void expect_some_accepted(const fs::path& seed, size_t prefix_size, int mutation_count,
                          bool (*parse)(const fs::path&)) {
  const TemporaryDirectory directory;
  ASSERT_TRUE(parse(directory.create_file("file", read_file_bytes(seed)))) << seed;
  int accepted_count = 0;
  for (int i = 0; i < mutation_count; ++i)
    accepted_count +=
        parse(directory.create_file("file", mutate_text(read_file_bytes(seed), prefix_size, RngKey(i)))) ? 1 : 0;
  EXPECT_GT(accepted_count, 0) << seed;
  EXPECT_LT(accepted_count, mutation_count) << seed;
}

TEST(Mutations, TablesAreParsedOrRejected) {
  for (const auto& seed : fs::directory_iterator(get_source_directory() / "tests/fuzz/tables"))
    expect_some_accepted(seed, SIZE_MAX, 300, try_parse_table);
}

TEST(Mutations, ModelIsLoadedOrRejected) {
  expect_some_accepted(get_source_directory() / "tests/released/0.1.0/model.safetensors", 800, 500, try_load_model);
}

TEST(Mutations, AudioContainersKeepInvariants) {
  const TemporaryDirectory directory;
  run_checked({get_source_directory() / "tests/fuzz/make_audio_seeds.sh", directory / "seeds"});
  for (const std::string name : {"seed.wav", "rf64.wav", "seed.w64", "seed.aiff", "seed.caf", "seed.au"}) {
    const ContainerLayout layout = inspect_container(ByteStream(directory / "seeds" / name));
    EXPECT_EQ(layout.sample_chunk.value_or(SampleChunk()).actual_bytes, 1600) << name;
  }
  EXPECT_EQ(inspect_container(ByteStream(directory / "seeds/seed.flac")).flac_frame_count, 800);
  for (const fs::path& seed : list_directory(directory / "seeds")) {
    const std::string bytes = read_file(seed);
    for (int index = 0; index < 500; ++index) {
      fs::remove(directory / "mutant");  // truncating an existing file makes some file systems flush it
      std::ofstream(directory / "mutant") << mutate_binary(bytes, RngKey(index));
      ASSERT_NO_THROW(check_container_invariants(directory / "mutant")) << seed << ", mutation " << index;
    }
  }
}

}  // namespace
}  // namespace sed
