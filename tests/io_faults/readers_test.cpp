#include <ATen/ATen.h>

#include "audio/clip_reader.h"
#include "data/shard.h"
#include "experiment/file_lease.h"
#include "io_faults/injector.h"
#include "support/corpus.h"

namespace sed {
namespace {

/// Injects a fault at each call that `read` makes on `path`, in turn. A transient fault must not change the result, and
/// a persistent one must be a DiskError.
void expect_fault_tolerance(const fs::path& path, const std::function<std::string()>& read) {
  const std::string expected = read();
  int64_t tested_call_count = 0;
  for (const IoCall call : {IoCall::kOpen, IoCall::kStat, IoCall::kRead, IoCall::kReadDirectory}) {
    for (int64_t index = 0;; ++index, ++tested_call_count) {
      SCOPED_TRACE(format_string("{}: IoCall {}, index {}", path.string(), static_cast<int>(call), index));
      const int error_number = index % 2 == 0 ? EIO : ESTALE;
      {
        const ScopedIoFault fault({path, error_number, index, /*call_count=*/2, call});
        EXPECT_NO_THROW(EXPECT_TRUE(read() == expected));
      }
      if (get_injected_failure_count() == 0) break;
      const ScopedIoFault fault({path, error_number, index, /*call_count=*/INT64_MAX, call});
      EXPECT_THROW(read(), DiskError);
    }
  }
  EXPECT_GT(tested_call_count, 0) << path;
}

TEST(IoFaults, TextAndJsonReadsAreRetried) {
  const TemporaryDirectory directory;
  const fs::path path = directory.create_file("run.json", R"({"a": 1})");
  expect_fault_tolerance(path, [&] { return read_text_file(path, 100); });
  expect_fault_tolerance(path, [&] { return read_json(path).dump(); });
}

TEST(IoFaults, DirectoryQueriesAreRetried) {
  const TemporaryDirectory directory;
  const fs::path audio_directory = directory / "audio";
  for (const char* name : {"a.wav", "b.wav", "nested/c.wav"}) write_file(audio_directory / name, "x");
  expect_fault_tolerance(audio_directory, [&] { return Json(list_files_by_suffix(audio_directory, {".wav"})).dump(); });
  expect_fault_tolerance(audio_directory, [&] { return Json(list_directory(audio_directory)).dump(); });
  expect_fault_tolerance(audio_directory,
                         [&] { return Json{path_exists(audio_directory), directory_exists(audio_directory)}.dump(); });
}

TEST(IoFaults, AudioReadsAreRetriedInEveryFormat) {
  const TemporaryDirectory directory;
  const std::map<std::string, std::string> encodings = {{"a.wav", "16"},  {"b.wav", "float"},  {"c.flac", "24"},
                                                        {"d.aiff", "16"}, {"e.ogg", "vorbis"}, {"f.mp3", "mp3"}};
  for (const auto& [name, encoding] : encodings) {
    const fs::path path = directory / name;
    write_audio(path, make_tone(440, 0, 1, 0.6, 22'050), 22'050, 2, encoding);
    expect_fault_tolerance(path, [&] {
      ClipReader reader(path, {.clip_seconds = 1});
      std::string samples;
      for (std::vector<float> clip(16'000); reader.read_clip(clip);) samples += as_byte_view(std::span(clip));
      return format_string("{} {} {}", reader.get_warning(), reader.get_content_hash(), samples);
    });
  }
}

TEST(IoFaults, SafetensorsReadsAreRetried) {
  constexpr FileFormat kFormat{"test", 1};
  const TemporaryDirectory directory;
  const fs::path path = directory / "a.safetensors";
  write_safetensors(path, kFormat, {.tensors = {{"a", at::arange(5)}, {"b", at::ones({2, 3})}}});
  expect_fault_tolerance(path, [&] { return read_safetensors(path, kFormat).metadata.at("checksum"); });
}

TEST(IoFaults, ShardReadsAreRetried) {
  const TemporaryDirectory directory;
  const fs::path path = directory / "a.h5";
  const ShardIndex index{.recordings = {{{"a.wav", {{0.5, 1.25, "dog"}}, {"dog"}}, 1.5, 2, 7, ""}},
                         .band_sums = std::vector<double>(8, 1.5),
                         .band_square_sums = std::vector<double>(8, 2.5)};
  write_shard(path, index, std::vector<c10::Half>(48, 0.25F),
              {.sample_rate = 1000, .clip_seconds = 1, .hop_samples = 500, .bands = 8});
  expect_fault_tolerance(path, [&] {
    verify_shard(path);
    const Shard shard(path);
    EXPECT_EQ(shard.index().recordings, index.recordings);
    return std::string(as_byte_view(shard.features()));
  });
}

TEST(IoFaults, LiveRemoteLeaseIsNotAcquired) {
  const TemporaryDirectory directory;
  write_file(directory / "lease/1", "held other-host 1 other-machine\n");
  expect_fault_tolerance(directory / "lease", [&] {
    EXPECT_EQ(FileLease::try_acquire(directory / "lease"), nullptr);
    return FileLease::describe_holder(directory / "lease");
  });
}

TEST(IoFaults, LeaseHeartbeatSurvivesTransientStaleHandle) {
  const TemporaryDirectory directory;
  const auto lease = FileLease::try_acquire(directory / "lease", std::chrono::milliseconds(120));
  const ScopedIoFault fault({directory / "lease/1", ESTALE, 0, /*call_count=*/3, IoCall::kStat});
  ASSERT_TRUE(wait_until([] { return get_injected_failure_count() == 3; }));
  const auto modification_time = fs::last_write_time(directory / "lease/1");
  EXPECT_TRUE(wait_until([&] { return fs::last_write_time(directory / "lease/1") > modification_time; }));
}

}  // namespace
}  // namespace sed
