#include "base/hash.h"
#include "data/shard.h"
#include "io_faults/injector.h"
#include "support/corpus.h"

namespace sed {
namespace {

ProcessResult execute_with_fault(const IoFault& fault, const StringList& command) {
  return run_subprocess(StringList{"env", "LD_PRELOAD=" SED_IO_FAULT_INJECTOR, format_fault_variable(fault)} + command);
}

void expect_disk_error(const IoFault& fault, const StringList& command) {
  const ProcessResult outcome = execute_with_fault(fault, command);
  EXPECT_EQ(outcome.exit_status, 1) << fault.path_substring << ": " << outcome.stderr_text;
  EXPECT_THAT(outcome.stderr_text,
              AllOf(HasSubstr("cannot access"), HasSubstr(fault.path_substring), Not(HasSubstr("corrupt"))));
}

StringList make_preprocess_command(const TinyCorpus& corpus, const std::string& run_name) {
  return make_program_command("sed_preprocess") + StringList{"--config", corpus.get_output_path("tiny.toml"),
                                                             "--data",   corpus.get_data_directory(),
                                                             "--out",    corpus.get_output_path(run_name)};
}

/// Returns a hash of each shard's features by file name. The files themselves contain timestamps.
std::map<std::string, uint64_t> hash_shard_features(const fs::path& run_directory) {
  std::map<std::string, uint64_t> hashes;
  for (const fs::path& path : list_directory(run_directory / "features")) {
    hashes[path.filename()] = hash_bytes(as_byte_view(Shard(path).features()));
  }
  return hashes;
}

TEST(IoFaults, PreprocessingNeverRecordsAFaultAsInvalidInput) {
  const TinyCorpus corpus;
  run_checked(make_preprocess_command(corpus, "expected"));
  const auto expected = hash_shard_features(corpus.get_output_path("expected"));

  const ProcessResult outcome = execute_with_fault({".wav", ESTALE}, make_preprocess_command(corpus, "transient"));
  EXPECT_EQ(outcome.exit_status, 0) << outcome.stderr_text;
  EXPECT_EQ(hash_shard_features(corpus.get_output_path("transient")), expected);

  const StringList command = make_preprocess_command(corpus, "persistent");
  expect_disk_error({"weak.tsv", ESTALE, 0, INT64_MAX, IoCall::kOpen}, command);
  expect_disk_error({"weak03.wav", EIO, 0, INT64_MAX, IoCall::kStat}, command);
  expect_disk_error({"weak03.wav", EIO, 2, INT64_MAX, IoCall::kRead}, command);
  run_checked(command);
  expect_disk_error({".h5", EIO, 0, INT64_MAX, IoCall::kRead}, command);
  EXPECT_EQ(hash_shard_features(corpus.get_output_path("persistent")), expected);
}

TEST(IoFaults, UnreadableCheckpointDoesNotFailAStage2Job) {
  const TinyCorpus corpus;
  const StringList settings = {"stage1.epochs=1", "stage2.betas=[1.0]"};
  run_checked(corpus.make_command(0, "stage2", "expected", settings));

  const StringList command = corpus.make_command(0, "stage2", "run", settings);
  expect_disk_error({"fold0/checkpoint.safetensors", EIO, 0, INT64_MAX, IoCall::kRead}, command);
  EXPECT_THAT(list_files_by_suffix(corpus.get_output_path("run"), {".failure.json"}), testing::IsEmpty());

  const ProcessResult outcome = execute_with_fault({".safetensors", ESTALE, 0, 2, IoCall::kRead}, command);
  ASSERT_EQ(outcome.exit_status, 0) << outcome.stderr_text;
  EXPECT_THAT(outcome.stderr_text, Not(HasSubstr("corrupt")));
  const std::string model_path = "stage2/beta1.0_fold0/model.safetensors";
  EXPECT_TRUE(read_file(corpus.get_output_path("run") / model_path) ==
              read_file(corpus.get_output_path("expected") / model_path));
}

TEST(IoFaults, UnreadableMappedShardExitsWithStatus1) {
  const TinyCorpus corpus;
  Subprocess job(corpus.make_command(0, "stage1", "run", {"stage1.epochs=5000"}));
  ASSERT_TRUE(wait_until([&] { return !read_training_log(corpus.get_output_path("run/stage1")).empty(); }));
  for (const fs::path& shard : list_directory(corpus.get_output_path("run/features"))) fs::resize_file(shard, 0);
  const ProcessResult outcome = job.wait();
  EXPECT_EQ(outcome.exit_status, 1);
  EXPECT_THAT(outcome.stderr_text, HasSubstr("cannot read a memory-mapped file"));
}

}  // namespace
}  // namespace sed
