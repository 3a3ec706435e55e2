#include "base/files.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "support/support.h"

namespace sed {
namespace {

TEST(Files, FailedWritePreservesOldContentAndLeavesNoTemporaryFile) {
  const TemporaryDirectory directory;
  const fs::path path = directory.create_file("directory/file", "old");
  rlimit original_limit{};
  ::getrlimit(RLIMIT_FSIZE, &original_limit);
  const rlimit small_limit{100, original_limit.rlim_max};
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &small_limit);
  EXPECT_THROW(write_file(path, std::string(1000, 'x')), Error);
  ::setrlimit(RLIMIT_FSIZE, &original_limit);
  EXPECT_EQ(read_file_bytes(path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(path.parent_path()), {}), 1);
}

TEST(Files, RemovesOnlyStaleTemporaryFiles) {
  const TemporaryDirectory directory;
  for (const char* name : {"run/.1.sed-partial", "run/kept"}) {
    fs::last_write_time(directory.create_file(name, "x"), fs::file_time_type::clock::now() - std::chrono::hours(1));
  }
  const fs::path recent_path = directory.create_file("run/.2.sed-partial", "x");
  remove_stale_temporary_files(directory / "run");
  EXPECT_FALSE(fs::exists(directory / "run/.1.sed-partial"));
  EXPECT_TRUE(fs::exists(directory / "run/kept"));
  EXPECT_TRUE(fs::exists(recent_path));
}

TEST(Files, RemovesTemporaryFileOfExitedProcessImmediately) {
  const TemporaryDirectory directory;
  const pid_t child_pid = ::fork();
  if (child_pid == 0) {
    const AtomicFile uncommitted_file(directory / "run/a");
    ::_exit(0);
  }
  ASSERT_EQ(::waitpid(child_pid, nullptr, 0), child_pid);
  const AtomicFile in_progress(directory / "run/b");
  ASSERT_EQ(list_directory(directory / "run").size(), 2);
  remove_stale_temporary_files(directory / "run");
  in_progress.commit();
  EXPECT_THAT(list_directory(directory / "run"), ElementsAre(directory / "run/b"));
}

TEST(Files, OutputDoesNotOverwriteConcurrentlyCreatedFile) {
  const TemporaryDirectory directory;
  {
    const AtomicFile output(directory / "out/a.tsv");
    output.append("events");
    const fs::path labels = directory.create_file("out/a.tsv", "labels");
    EXPECT_THAT(capture_input_error([&] { output.commit_output(); }),
                AllOf(HasSubstr(labels), HasSubstr("not overwritten")));
  }
  EXPECT_THAT(list_directory(directory / "out"), ElementsAre(directory / "out/a.tsv"));
  EXPECT_EQ(read_file_bytes(directory / "out/a.tsv"), "labels");
}

TEST(Files, OutputOverwritesOnlyFilesAcceptedByPredicate) {
  const TemporaryDirectory directory;
  const auto is_replaceable = [](const fs::path& path) { return read_file_bytes(path).starts_with("own"); };
  write_output(directory / "a", "own 1", is_replaceable);
  write_output(directory / "a", "own 2", is_replaceable);
  EXPECT_EQ(read_file_bytes(directory / "a"), "own 2");
  fs::create_symlink(directory / "missing", directory / "link");
  for (const fs::path& path : {directory.create_file("b", "other"), directory / "link"})
    EXPECT_THAT(capture_input_error([&] { write_output(path, "own", is_replaceable); }), HasSubstr("not overwritten"));
  EXPECT_EQ(read_file_bytes(directory / "b"), "other");
  EXPECT_TRUE(fs::is_symlink(directory / "link"));
}

TEST(Files, RejectsTextAboveSizeLimit) {
  const TemporaryDirectory directory;
  EXPECT_THAT(capture_input_error([&] { read_text_file(directory.create_file("big", "12345"), 4); }),
              HasSubstr("the maximum for this file type"));
}

}  // namespace
}  // namespace sed
